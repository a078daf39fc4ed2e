#!lua flags=no-writes
-- One consistent look at a ledger.
--
-- KEYS: state, buyers, stream
-- ARGV: start of the stream range, the most orders to read, how many entries to read while no more
--       than those are queued, and how many otherwise, then any buyers
-- Reply: the time, the state, whether the keys belong together, the numbers of buyers and entries,
--        the entries, the buyers' records.
local state, buyers, stream = KEYS[1], KEYS[2], KEYS[3]
local start, most_orders, BUYERS = ARGV[1], tonumber(ARGV[2]), 5

local time = redis.call('TIME')
local epoch, accepted, written = unpack(redis.call('HMGET', state, 'epoch', 'accepted', 'written'))
local queued = (tonumber(accepted) or 0) - (tonumber(written) or 0)
local count = queued <= most_orders and ARGV[3] or ARGV[4]
local whole = epoch and redis.call('HGET', buyers, '') == epoch and redis.call('EXISTS', stream) == 1

return {
  time[1] * 1000 + math.floor(time[2] / 1000),
  redis.call('HGETALL', state),
  whole and 1 or 0,
  { redis.call('HLEN', buyers) - 1, redis.call('XLEN', stream) },
  most_orders > 0 and redis.call('XRANGE', stream, start, '+', 'COUNT', count) or {},
  ARGV[BUYERS] and redis.call('HMGET', buyers, unpack(ARGV, BUYERS)) or {},
}
