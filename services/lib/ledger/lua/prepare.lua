#!lua flags=allow-oom
-- Gets the ledger's consent to a change that a purchase could race: it withholds units that are
-- about to be withdrawn, or postpones the opening while the price is edited. Applying the next
-- change, whichever it is, undoes this.
--
-- KEYS: state, buyers, stream
-- ARGV: the sale's last change, the units to withhold, whether to postpone the opening, "never",
--       bell, sale
-- Reply: 'ready', 'behind', 'too_few' or 'opened'.
local state = KEYS[1]
local last_change, units, postpone, never = ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1', ARGV[4]

local phase, applied, stock, held, opens_at, accepted =
  unpack(redis.call('HMGET', state, 'phase', 'applied', 'stock', 'held', 'opens_at', 'accepted'))
if phase ~= 'open' or applied ~= last_change then return 'behind' end
if stock - held < units then return 'too_few' end

if postpone then
  local time = redis.call('TIME')
  if accepted ~= '0' or time[1] * 1000 + time[2] / 1000 >= tonumber(opens_at) then return 'opened' end
  redis.call('HSET', state, 'opens_at', never)
end
-- Never lowered here: a late repeat of an abandoned call must not free another's units.
local withheld = math.max(units, tonumber(redis.call('HGET', state, 'withheld')))
redis.call('HSET', state, 'withheld', withheld, 'prepared', 1)
-- If the caller dies now, a writer ends the wait.
redis.call('PUBLISH', ARGV[5], ARGV[6])
return 'ready'
