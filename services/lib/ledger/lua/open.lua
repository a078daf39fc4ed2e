#!lua flags=allow-oom
-- Lets a loaded ledger sell.
--
-- KEYS: state, buyers, stream
-- ARGV: epoch, buyers loaded, units held, the last change included, the terms as fields and values
-- Reply: 1, or 0 when another rebuild has taken over or a chunk was lost.
local state, buyers = KEYS[1], KEYS[2]
local epoch, loaded, held, applied = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]

local phase, current = unpack(redis.call('HMGET', state, 'phase', 'epoch'))
if phase ~= 'loading' or current ~= epoch or redis.call('HLEN', buyers) ~= loaded + 1 then return 0 end

redis.call('HSET', state, 'phase', 'open', 'held', held, 'applied', applied,
  'withheld', 0, 'prepared', 0, unpack(ARGV, 5))
return 1
