#!lua
-- Stores a sale, unless a newer version is there: a slow reader can't put an old one back.
--
-- KEYS: the sale's entry
-- ARGV: version, the sale as JSON, lifetime in seconds
local entry, version, sale, lifetime = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

if tonumber(redis.call('HGET', entry, 'version') or 0) <= tonumber(version) then
  redis.call('HSET', entry, 'version', version, 'sale', sale)
  redis.call('EXPIRE', entry, lifetime)
end
