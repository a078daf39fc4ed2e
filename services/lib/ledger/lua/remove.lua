#!lua flags=allow-oom
-- Removes an archived sale's ledger. UNLINK frees a large hash off the main thread.
--
-- KEYS: state, buyers, stream
if (tonumber(redis.call('HGET', KEYS[1], 'format')) or 1) <= 2 then redis.call('UNLINK', unpack(KEYS)) end
