#!lua flags=allow-oom
-- Forgets the entries that Postgres has committed, and tells any buyers who wait for that.
--
-- KEYS: state, buyers, stream
-- ARGV: epoch, the last committed entry's ID and link, the orders up to and including it, then the
--       channel for waiting buyers and its message, or '' if none waits
-- Reply: the orders still queued.
local state, stream = KEYS[1], KEYS[3]
local epoch, entry, link, committed, channel, message = unpack(ARGV)

if message ~= '' then redis.call('PUBLISH', channel, message) end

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
return (tonumber(accepted) or 0) - (tonumber(written) or 0)
