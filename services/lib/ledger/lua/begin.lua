#!lua flags=allow-oom
-- Replaces a frozen or missing ledger with an empty one of a higher epoch. All three keys exist
-- from here on, as a Cluster needs in order to move them.
--
-- KEYS: state, buyers, stream
-- ARGV: epoch, the old ledger's last link as `freeze` returned it, the new chain's first link
-- Reply: 1, or 0 when the old ledger is newer or has sold since.
local state, buyers, stream = KEYS[1], KEYS[2], KEYS[3]
local epoch, salvaged, link = ARGV[1], ARGV[2], ARGV[3]

local format, phase, current, head = unpack(redis.call('HMGET', state, 'format', 'phase', 'epoch', 'head'))
if (tonumber(format) or 1) > 2 then return 0 end
if tonumber(current) and (phase ~= 'frozen' or tonumber(current) >= tonumber(epoch) or (head or '') ~= salvaged) then
  return 0
end

redis.call('UNLINK', state, buyers, stream)
redis.call('HSET', state, 'format', '2', 'phase', 'loading', 'epoch', epoch, 'head', link,
  'accepted', '0', 'units', '0', 'written', '0')
redis.call('HSET', buyers, '', epoch)
redis.call('XADD', stream, 'MAXLEN', '0', '*', 'epoch', epoch)
return 1
