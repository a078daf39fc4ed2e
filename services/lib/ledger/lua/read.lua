#!lua flags=no-writes
-- One consistent look at a ledger.
--
-- KEYS: state, buyers, stream
-- ARGV: start of the stream range, the most orders to read, how many entries to read while no more
--       than those are queued, and how many otherwise, then any buyers' hashes
-- Reply: a map with the time, the server's ID, the state, whether the keys belong together, the
--        numbers of buyers and entries, the entries, and the buyers' records.
local state, buyers, stream = KEYS[1], KEYS[2], KEYS[3]
local start, most_orders, BUYERS = ARGV[1], tonumber(ARGV[2]), 5

local time = redis.call('TIME')
local epoch, accepted, written = unpack(redis.call('HMGET', state, 'epoch', 'accepted', 'written'))
local queued = (tonumber(accepted) or 0) - (tonumber(written) or 0)
local count = queued <= most_orders and ARGV[3] or ARGV[4]
local whole = epoch and redis.call('HGET', buyers, '') == epoch and redis.call('EXISTS', stream) == 1
local replication = most_orders > 0 and tostring(redis.pcall('INFO', 'replication')) or ''

return {
  'now', time[1] * 1000 + math.floor(time[2] / 1000),
  'server', string.match(replication, 'master_replid:(%x+)') or '',
  'state', redis.call('HGETALL', state),
  'whole', whole and 1 or 0,
  'buyer_count', redis.call('HLEN', buyers) - 1,
  'entry_count', redis.call('XLEN', stream),
  'entries', most_orders > 0 and redis.call('XRANGE', stream, start, '+', 'COUNT', count) or {},
  'records', ARGV[BUYERS] and redis.call('HMGET', buyers, unpack(ARGV, BUYERS)) or {},
}
