#!lua flags=allow-oom
-- Frees a lock, if it is still ours.
--
-- KEYS: the lock
-- ARGV: the holder's token
return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0
