#!lua flags=no-writes
-- One consistent look at a ledger.
--
-- KEYS: state, buyers, stream
-- ARGV: start of the stream range, how many entries, optionally a buyer
-- Reply: the time, the state, whether the keys belong together, the numbers of buyers and entries,
--        the entries, the buyer's record.
local state, buyers, stream = KEYS[1], KEYS[2], KEYS[3]
local start, count, buyer = ARGV[1], tonumber(ARGV[2]), ARGV[3]

local time = redis.call('TIME')
local epoch = redis.call('HGET', state, 'epoch')
local whole = epoch and redis.call('HGET', buyers, '') == epoch and redis.call('EXISTS', stream) == 1

return {
  time[1] * 1000 + math.floor(time[2] / 1000),
  redis.call('HGETALL', state),
  whole and 1 or 0,
  { redis.call('HLEN', buyers) - 1, redis.call('XLEN', stream) },
  count > 0 and redis.call('XRANGE', stream, start, '+', 'COUNT', count) or {},
  buyer and redis.call('HGET', buyers, buyer) or '',
}
