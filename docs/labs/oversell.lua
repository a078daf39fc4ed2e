-- One buyer wants one unit. This script has a mistake; the exercise in oversell.md is to find it.
-- KEYS[1] is the stock and ARGV[1] the buyer. It returns 'accepted' or 'sold_out'.
local left = tonumber(redis.call('GET', KEYS[1]))
if left < 0 then return 'sold_out' end
redis.call('DECR', KEYS[1])
return 'accepted'
