#!lua flags=no-writes
-- How far behind the writers are.
--
-- KEYS: state, buyers, stream
-- Reply: the orders that are queued, and the age of the oldest in milliseconds.
local accepted, written = unpack(redis.call('HMGET', KEYS[1], 'accepted', 'written'))
local oldest = redis.call('XRANGE', KEYS[3], '-', '+', 'COUNT', '1')[1]
if not oldest then return { 0, 0 } end

local time = redis.call('TIME')
local age = time[1] * 1000 + time[2] / 1000 - string.match(oldest[1], '%d+')
return { (tonumber(accepted) or 0) - (tonumber(written) or 0), age }
