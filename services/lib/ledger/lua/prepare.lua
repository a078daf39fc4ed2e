#!lua flags=allow-oom
-- Comes before a change that a purchase could race. Before stock is lowered, it withholds those
-- units, so that nobody buys them meanwhile. Before the price is edited, it postpones the opening.
-- Applying the next change, whichever it is, undoes both.
--
-- KEYS: state, buyers, stream
-- ARGV: the sale's last change, a variant, its units to withhold or 0 to postpone, its units held
--       in Postgres, wake channel, sale
-- Reply: 'ready', 'behind', 'too_few', 'queued' or 'opened'.
local state = KEYS[1]
local last_change, position, units, held_in_postgres = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

local format, phase, applied, opens_at, early_opens_at, accepted, stock, held, waiting, withheld =
  unpack(redis.call('HMGET', state, 'format', 'phase', 'applied', 'opens_at', 'early_opens_at', 'accepted',
    'stock:' .. position, 'held:' .. position, 'waiting:' .. position, 'withheld:' .. position))
if format ~= '2' or phase ~= 'ready' or applied ~= last_change then return 'behind' end

if units == '0' then
  local time = redis.call('TIME')
  local now = time[1] * 1000 + time[2] / 1000
  if accepted ~= '0' or now >= math.min(opens_at, early_opens_at) then return 'opened' end
  redis.call('HSET', state, 'postponed', '1')
elseif stock - held < tonumber(units) then
  return 'too_few'
elseif stock - held - waiting < tonumber(units) and held ~= held_in_postgres then
  -- Postgres would serve the line from what is left, before it knows of the queued orders.
  return 'queued'
elseif tonumber(units) > (tonumber(withheld) or 0) then
  -- Never lowered here: a late repeat of an abandoned call must not free another's units.
  redis.call('HSET', state, 'withheld:' .. position, units)
end
redis.call('HSET', state, 'prepared', '1')
-- If the caller dies now, a writer ends the wait.
redis.call('PUBLISH', ARGV[5], ARGV[6])
return 'ready'
