#!lua
-- Judges one batch of purchases. It reads twice and writes three times, whatever the batch's
-- size, and decides everything before its first write, because a script can't roll back.
--
-- KEYS: state, buyers, stream
-- ARGV: bell, sale, link, max_backlog, max_orders, "never", tickets, marker, then each one's buyer
-- Reply: nil when the ledger is not loaded; else the time, the price, the currency, one letter
--        per purchase, and the time of the original order for each replay.
local state, buyers, stream = KEYS[1], KEYS[2], KEYS[3]
local bell, sale, link, never, tickets = ARGV[1], ARGV[2], ARGV[3], ARGV[6], ARGV[7]
local max_backlog, max_orders = tonumber(ARGV[4]), tonumber(ARGV[5])
local MARKER = 8

-- A ticket is an order's ID and quantity. A buyer's record is the units they hold, then for each
-- of their orders its ticket, its time and its number in the stream.
local ID, TICKET, HELD, ORDER = 16, 20, 4, 32
local ACCEPTED, REPLAYED, KEY_REUSED = 'a', 'r', 'k'
local ENDED, PAUSED, NOT_OPEN, LIMIT_REACHED, SOLD_OUT = 'e', 'p', 'n', 'l', 's'
local BACKLOGGED, CHANGING = 'b', 'c'
local pack, unpack_at, sub, find = struct.pack, struct.unpack, string.sub, string.find

local function not_loaded()
  redis.call('PUBLISH', bell, sale)
  return nil
end

local phase, epoch, head, price, currency, paused, closed,
  opens_at, closes_at, limit, stock, held, withheld, accepted, units, written =
  unpack(redis.call('HMGET', state, 'phase', 'epoch', 'head', 'price', 'currency', 'paused',
    'closed', 'opens_at', 'closes_at', 'limit', 'stock', 'held', 'withheld', 'accepted', 'units', 'written'))
local records = redis.call('HMGET', buyers, unpack(ARGV, MARKER))
if phase ~= 'open' or records[1] ~= epoch then return not_loaded() end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local shut = (closed == '1' or now >= tonumber(closes_at)) and ENDED
  or paused == '1' and PAUSED
  or opens_at == never and CHANGING
  or now < tonumber(opens_at) and NOT_OPEN

limit, held, accepted, written = tonumber(limit), tonumber(held), tonumber(accepted), tonumber(written)
stock, units = tonumber(stock), tonumber(units)
local supply = stock - withheld
local longest_record = HELD + max_orders * ORDER
local verdicts, replay_times, winners, won_tickets, changed = {}, {}, {}, {}, {}
local won = 0

for i = 1, #tickets / TICKET do
  local buyer, at = ARGV[MARKER + i], (i - 1) * TICKET
  local quantity = unpack_at('>I4', tickets, at + ID + 1)
  local record = changed[buyer] or records[1 + i]
  local holding = record and unpack_at('>I4', record) or 0
  local earlier = record and find(record, sub(tickets, at + 1, at + ID), HELD + 1, true)

  if earlier then
    local earlier_quantity, placed_at = unpack_at('>I4d', record, earlier + ID)
    if earlier_quantity == quantity then
      verdicts[i] = REPLAYED
      replay_times[#replay_times + 1] = placed_at
    else
      verdicts[i] = KEY_REUSED
    end
  elseif shut then
    verdicts[i] = shut
  elseif holding + quantity > limit or record and #record >= longest_record then
    verdicts[i] = LIMIT_REACHED
  elseif held + quantity > supply then
    -- Units that are only withheld may yet stay on sale.
    verdicts[i] = held + quantity > stock and SOLD_OUT or CHANGING
  elseif accepted + won - written >= max_backlog then
    verdicts[i] = BACKLOGGED
  else
    local ticket = sub(tickets, at + 1, at + TICKET)
    won, held, units = won + 1, held + quantity, units + quantity
    verdicts[i], winners[won], won_tickets[won] = ACCEPTED, buyer, ticket
    changed[buyer] = pack('>I4c0c0dI4', holding + quantity, record and sub(record, HELD + 1) or '',
      ticket, now, accepted + won)
  end
end

if won > 0 then
  local appended = redis.call('XADD', stream, 'NOMKSTREAM', '*',
    'previous', head, 'link', link, 'accepted', accepted + won, 'at', now,
    'price', price, 'currency', currency, 'limit', limit,
    'tickets', table.concat(won_tickets), 'buyers', table.concat(winners, '\n'))
  if not appended then return not_loaded() end

  local fields, count = {}, 0
  for buyer, record in pairs(changed) do
    fields[count + 1], fields[count + 2], count = buyer, record, count + 2
  end
  redis.call('HSET', buyers, unpack(fields))
  redis.call('HSET', state, 'held', held, 'accepted', accepted + won, 'units', units, 'head', link)
  -- Writers keep at a sale until its backlog is empty, so only the first entry has to wake them.
  if accepted == written then redis.call('PUBLISH', bell, sale) end
end

return { now, price, currency, table.concat(verdicts), replay_times }
