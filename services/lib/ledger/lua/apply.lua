#!lua flags=allow-oom
-- Applies a run of Postgres's changes, exactly once: the sale's terms, and orders' new statuses.
--
-- KEYS: state, buyers, stream
-- ARGV: epoch, the last change before the run, the number of variants, the orders, each order's
--       buyer's hash, then the terms and the run's last change as fields and values
-- Reply: 1, or 0 when the ledger is not at the start of this run, or does not know an order.
local state, buyers = KEYS[1], KEYS[2]
local epoch, after, variant_count, orders = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]

-- Each of the orders is an ID, its refunded units and a status. src/record.rs describes a buyer's record.
local ID, CHANGE, CLAIMED, ORDER = 16, 21, 4, 39
local BUYERS, TERMS = 4, 4 + #orders / CHANGE
-- The counter that an order of each status is in.
local COUNTER = { u = 'held:', p = 'held:', w = 'waiting:' }

local format, phase, current, applied, prepared, known_variants =
  unpack(redis.call('HMGET', state, 'format', 'phase', 'epoch', 'applied', 'prepared', 'variants'))
if format ~= '2' or phase ~= 'ready' or current ~= epoch or applied ~= after then return 0 end

local changed, added = {}, {}
for position = tonumber(known_variants) or variant_count, variant_count - 1 do
  added['held:' .. position], added['waiting:' .. position] = 0, 0
end

-- Returns the units that it counted.
local function count(status, position, units)
  if not COUNTER[status] then return 0 end
  local counter = COUNTER[status] .. position
  added[counter] = (added[counter] or 0) + units
  return units
end

for i = 1, TERMS - BUYERS do
  local buyer, id, refunded, status = ARGV[BUYERS + i], struct.unpack('>c16I4c1', orders, (i - 1) * CHANGE + 1)
  local record = changed[buyer] or redis.call('HGET', buyers, buyer)
  local at = record and string.find(record, id, CLAIMED + 1, true)
  if not at or #record < at + ORDER - 1 then
    redis.call('HSET', state, 'phase', 'frozen') -- A writer rebuilds it.
    return 0
  end
  local quantity, position = struct.unpack('>I4I2', record, at + ID)
  local refunded_at = at + ORDER - 5
  local old_refunded, old_status, next_at = struct.unpack('>I4c1', record, refunded_at)
  local units = count(status, position, quantity - refunded) + count(old_status, position, old_refunded - quantity)
  changed[buyer] = struct.pack('>I4c0I4c0c0', math.max(0, struct.unpack('>I4', record) + units),
    string.sub(record, CLAIMED + 1, refunded_at - 1), refunded, status, string.sub(record, next_at))
end

for buyer, record in pairs(changed) do redis.call('HSET', buyers, buyer, record) end
for counter, units in pairs(added) do redis.call('HINCRBY', state, counter, string.format('%d', units)) end
if prepared == '1' then
  for position = 0, variant_count - 1 do redis.call('HSET', state, 'withheld:' .. position, '0') end
end
redis.call('HSET', state, 'prepared', '0', 'postponed', '0', unpack(ARGV, TERMS + 1))
return 1
