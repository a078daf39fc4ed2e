-- The baseline's one call for each request.
--
-- KEYS: stock, buyers, orders
-- ARGV: buyer
-- Reply: the order's ID, or nil when sold out.
local earlier = redis.call('HGET', KEYS[2], ARGV[1])
if earlier or tonumber(redis.call('GET', KEYS[1])) < 1 then return earlier end

redis.call('DECR', KEYS[1])
local order = redis.call('XADD', KEYS[3], '*', 'buyer', ARGV[1])
redis.call('HSET', KEYS[2], ARGV[1], order)
return order
