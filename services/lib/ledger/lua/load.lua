#!lua flags=allow-oom
-- Loads one chunk of buyers' records into a ledger that is being rebuilt.
--
-- KEYS: state, buyers, stream
-- ARGV: epoch, then buyers' hashes and their records
-- Reply: 1, or 0 when another rebuild has taken over.
local phase, epoch = unpack(redis.call('HMGET', KEYS[1], 'phase', 'epoch'))
if phase ~= 'loading' or epoch ~= ARGV[1] then return 0 end

redis.call('HSET', KEYS[2], unpack(ARGV, 2))
return 1
