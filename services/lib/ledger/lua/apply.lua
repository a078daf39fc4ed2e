#!lua flags=allow-oom
-- Applies a run of Postgres's changes, exactly once: the sale's terms, and released units.
--
-- KEYS: state, buyers, stream
-- ARGV: epoch, the last change before the run, the last change in it, the number of releases,
--       each release's buyer, each release's units, then the terms as fields and values
-- Reply: 1, or 0 when the ledger is not at the start of this run.
local state, buyers = KEYS[1], KEYS[2]
local epoch, after, through, releases = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local BUYERS, UNITS, TERMS = 4, 4 + releases, 4 + 2 * releases

local phase, current, applied, held = unpack(redis.call('HMGET', state, 'phase', 'epoch', 'applied', 'held'))
if phase ~= 'open' or current ~= epoch or applied ~= after then return 0 end

if releases > 0 then
  local records, fields = redis.call('HMGET', buyers, unpack(ARGV, BUYERS + 1, UNITS)), {}
  for i, record in ipairs(records) do
    local units = tonumber(ARGV[UNITS + i])
    -- The order is unknown here only after a rollback, which the writer will notice.
    if not record or struct.unpack('>I4', record) < units then return 0 end
    fields[2 * i - 1] = ARGV[BUYERS + i]
    fields[2 * i] = struct.pack('>I4c0', struct.unpack('>I4', record) - units, string.sub(record, 5))
    held = held - units
  end
  redis.call('HSET', buyers, unpack(fields))
end

redis.call('HSET', state, 'applied', through, 'held', held, 'withheld', 0, 'prepared', 0,
  unpack(ARGV, TERMS + 1))
return 1
