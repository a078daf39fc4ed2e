#!lua flags=allow-oom
-- Removes an archived sale's ledger. UNLINK frees a large hash off the main thread.
--
-- KEYS: state, buyers, stream
return redis.call('UNLINK', unpack(KEYS))
