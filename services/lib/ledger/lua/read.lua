#!lua flags=no-writes
-- One consistent look at a ledger.
--
-- KEYS: state, buyers, stream
-- ARGV: start of the stream range, how many entries, then any buyers
-- Reply: the time, the state, whether the keys belong together, the numbers of buyers and entries,
--        the entries, the buyers' records.
local state, buyers, stream = KEYS[1], KEYS[2], KEYS[3]
local start, count = ARGV[1], tonumber(ARGV[2])

local time = redis.call('TIME')
local epoch = redis.call('HGET', state, 'epoch')
local whole = epoch and redis.call('HGET', buyers, '') == epoch and redis.call('EXISTS', stream) == 1

return {
  time[1] * 1000 + math.floor(time[2] / 1000),
  redis.call('HGETALL', state),
  whole and 1 or 0,
  { redis.call('HLEN', buyers) - 1, redis.call('XLEN', stream) },
  count > 0 and redis.call('XRANGE', stream, start, '+', 'COUNT', count) or {},
  ARGV[3] and redis.call('HMGET', buyers, unpack(ARGV, 3)) or {},
}
