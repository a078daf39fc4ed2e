#!lua flags=allow-oom
-- Comes before a change that a purchase could race. Before stock is lowered, it withholds those
-- units, so that nobody buys them meanwhile. Before the price is edited, it postpones the opening.
-- Applying the next change, whichever it is, undoes both.
--
-- KEYS: state, buyers, stream
-- ARGV: the sale's last change, a variant, its units to withhold or 0 to postpone, wake channel, sale
-- Reply: 'ready', 'behind', 'too_few' or 'opened'.
local state = KEYS[1]
local last_change, position, units = ARGV[1], ARGV[2], ARGV[3]

local format, phase, applied, opens_at, accepted, stock, held, withheld =
  unpack(redis.call('HMGET', state, 'format', 'phase', 'applied', 'opens_at', 'accepted',
    'stock:' .. position, 'held:' .. position, 'withheld:' .. position))
if format ~= '2' or phase ~= 'ready' or applied ~= last_change then return 'behind' end

if units == '0' then
  local time = redis.call('TIME')
  if accepted ~= '0' or time[1] * 1000 + time[2] / 1000 >= tonumber(opens_at) then return 'opened' end
  redis.call('HSET', state, 'postponed', '1')
elseif stock - held < tonumber(units) then
  return 'too_few'
elseif tonumber(units) > (tonumber(withheld) or 0) then
  -- Never lowered here: a late repeat of an abandoned call must not free another's units.
  redis.call('HSET', state, 'withheld:' .. position, units)
end
redis.call('HSET', state, 'prepared', '1')
-- If the caller dies now, a writer ends the wait.
redis.call('PUBLISH', ARGV[4], ARGV[5])
return 'ready'
