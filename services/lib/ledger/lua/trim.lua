#!lua flags=allow-oom
-- Forgets the entries that Postgres has committed.
--
-- KEYS: state, buyers, stream
-- ARGV: epoch, the last committed entry's ID and link, the orders up to and including it
-- Reply: the orders still queued.
local state, stream = KEYS[1], KEYS[3]
local epoch, entry, link, committed = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])

local current, accepted, written = unpack(redis.call('HMGET', state, 'epoch', 'accepted', 'written'))
if current ~= epoch then return 0 end

-- After a rollback the same ID can name other orders, which must stay for the salvage.
local last = redis.call('XRANGE', stream, entry, entry)[1]
if last and last[2][4] == link then
  redis.call('XTRIM', stream, 'MINID', entry)
  redis.call('XDEL', stream, entry)
  redis.call('HSET', state, 'written', committed)
  written = committed
end
return accepted - written
