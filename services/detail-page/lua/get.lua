#!lua flags=no-writes
-- KEYS: a sale's entry
-- Reply: the sale as JSON, or nil.
return redis.call('HGET', KEYS[1], 'sale')
