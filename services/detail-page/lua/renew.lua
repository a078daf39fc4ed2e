#!lua flags=allow-oom
-- Extends a lock, if it is still ours.
--
-- KEYS: the lock
-- ARGV: the holder's token, the lease in milliseconds
return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('PEXPIRE', KEYS[1], ARGV[2]) or 0
