#!lua flags=no-writes
-- One step through the buyers' records.
--
-- KEYS: state, buyers, stream
-- ARGV: cursor
-- Reply: as HSCAN.
return redis.call('HSCAN', KEYS[2], ARGV[1], 'COUNT', '1000')
