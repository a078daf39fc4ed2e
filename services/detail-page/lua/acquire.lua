#!lua
-- Takes a free lock and sets its expiry in one command, so that no crash can leave it for ever.
--
-- KEYS: the lock
-- ARGV: the holder's token, the lease in milliseconds
-- Reply: 1, or 0 when it is taken.
return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) and 1 or 0
