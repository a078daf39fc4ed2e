#!lua flags=allow-oom
-- WAIT covers only its own connection's writes, so a read is followed by this one.
-- KEYS: a hash, then the other keys of the call.
if redis.call('EXISTS', KEYS[1]) == 1 then
  redis.call('HINCRBY', KEYS[1], 'touched', '1')
end
