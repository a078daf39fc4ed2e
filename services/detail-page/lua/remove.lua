#!lua flags=allow-oom
-- Removes a sale that is out of date, and leaves a newer version alone.
--
-- KEYS: the sale's entry
-- ARGV: the oldest version that may stay
if tonumber(redis.call('HGET', KEYS[1], 'version') or 0) < tonumber(ARGV[1]) then redis.call('DEL', KEYS[1]) end
