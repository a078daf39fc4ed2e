#!lua flags=allow-oom
-- Lets a loaded ledger sell.
--
-- KEYS: state, buyers, stream
-- ARGV: epoch, buyers loaded, then as fields and values the terms, the last change and the counters
-- Reply: 1, or 0 when another rebuild has taken over or a chunk was lost.
local state, buyers = KEYS[1], KEYS[2]
local epoch, loaded = ARGV[1], ARGV[2]

local phase, current = unpack(redis.call('HMGET', state, 'phase', 'epoch'))
if phase ~= 'loading' or current ~= epoch or redis.call('HLEN', buyers) ~= loaded + 1 then return 0 end

local server = string.match(tostring(redis.pcall('INFO', 'replication')), 'master_replid:(%x+)') or ''
redis.call('HSET', state, 'phase', 'ready', 'server', server, 'buyers', loaded,
  'awaited', '0', 'prepared', '0', 'postponed', '0', unpack(ARGV, 3))
return 1
