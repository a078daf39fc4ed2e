#!lua flags=allow-oom
-- Stops a ledger from selling, so that its stream stands still. Format 1's scripts heed it too.
--
-- KEYS: state, buyers, stream
-- ARGV: the newest epoch to freeze; a ledger that was rebuilt since is left alone
-- Reply: the link of the last entry, or '' without one.
local state, newest = KEYS[1], tonumber(ARGV[1])

local format, epoch, head = unpack(redis.call('HMGET', state, 'format', 'epoch', 'head'))
if (tonumber(format) or 1) <= 2 and epoch and (tonumber(epoch) or 0) <= newest then
  redis.call('HSET', state, 'phase', 'frozen')
end
return head or ''
