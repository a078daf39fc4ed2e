#!lua flags=allow-oom
-- Notes that a writer has found the ledger on this server to agree with Postgres.
--
-- KEYS: state, buyers, stream
-- ARGV: epoch, the server's ID as the writer read it
if redis.call('HGET', KEYS[1], 'epoch') == ARGV[1] then redis.call('HSET', KEYS[1], 'server', ARGV[2]) end
