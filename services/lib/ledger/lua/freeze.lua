#!lua flags=allow-oom
-- Stops a ledger from selling, so that its stream stands still.
--
-- KEYS: state, buyers, stream
-- ARGV: the newest epoch to freeze; a ledger that was rebuilt since is left alone
-- Reply: the link of the last entry, or '' without a ledger.
local state, newest = KEYS[1], tonumber(ARGV[1])

local epoch, head = unpack(redis.call('HMGET', state, 'epoch', 'head'))
if epoch and tonumber(epoch) <= newest then redis.call('HSET', state, 'phase', 'frozen') end
return head or ''
