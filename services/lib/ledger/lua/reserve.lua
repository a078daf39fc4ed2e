#!lua
-- Judges one batch of purchases. It decides everything before its first write, because a script
-- can't roll back, and makes at most three writes whatever the batch's size.
--
-- KEYS: state, buyers, stream
-- ARGV: wake channel, sale, link, awaited, max_backlog, max_orders, the items, their options or ''
--       if none has any, the buyers' names, marker, then each buyer's hash
-- Reply: nil when the ledger can't be used; else the time, the price, the currency, the limit, the
--        time of the draw, one letter per purchase, and the numbers that go with those letters.
local state, buyers, stream = KEYS[1], KEYS[2], KEYS[3]
local wake_channel, sale, link, awaited = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local max_backlog, max_orders = tonumber(ARGV[5]), tonumber(ARGV[6])
local items, options, names, MARKER = ARGV[7], ARGV[8], ARGV[9], 10

-- An item is an order's ID, quantity and variant. src/record.rs describes these bytes.
local ID_BYTES, ITEM_BYTES, OPTION_BYTES, CLAIMED_BYTES, ORDER_BYTES = 16, 22, 13, 4, 39
local IS_LAPSE = { c = true, e = true }
-- A new order's letter is its status.
local UNPAID, WAITING, REPLAYED, KEY_REUSED = 'u', 'w', 'r', 'k'
local ENDED, PAUSED, NOT_OPEN, BACKLOGGED, CHANGING = 'e', 'p', 'n', 'b', 'c'
local LIMIT_REACHED, ALREADY_CLAIMS, TOO_MANY_ORDERS = 'l', 'a', 'm'
local SOLD_OUT, TOO_FEW, LIST_FULL, PRICE_CHANGED = 's', 't', 'f', 'x'
local pack, unpack_at, sub, find = struct.pack, struct.unpack, string.sub, string.find

-- Some versions of Redis would store a large Lua number as 1e+9.
local function digits(number) return string.format('%d', number) end

local function ask_for_writer()
  redis.call('PUBLISH', wake_channel, sale)
  return nil
end

-- 1. Use only a ledger that is whole.
local fields = redis.call('HMGET', state, 'format', 'phase', 'epoch', 'server', 'head', 'price',
  'currency', 'limit', 'paused', 'closed', 'postponed', 'opens_at', 'closes_at', 'buyers',
  'accepted', 'units', 'written', 'awaited', 'early_opens_at', 'draw_at', 'waiting_list',
  'max_entries', 'max_lapses', 'joined')
for _, value in ipairs(fields) do
  if not value then return ask_for_writer() end
end
local format, phase, epoch, server, head, price, currency, limit, paused, closed, postponed,
  opens_at, closes_at, buyer_count, accepted, units, written, was_awaited, early_opens_at, draw_at,
  waiting_list, max_entries, max_lapses, joined = unpack(fields)
if format ~= '2' or phase ~= 'ready' then return ask_for_writer() end

limit, buyer_count, joined = tonumber(limit), tonumber(buyer_count), tonumber(joined)
accepted, units, written = tonumber(accepted), tonumber(units), tonumber(written)
local records = redis.call('HMGET', buyers, unpack(ARGV, MARKER))
-- The marker field holds the epoch. If it or the number of buyers differs, Redis has lost data.
if records[1] ~= epoch or redis.call('HLEN', buyers) ~= buyer_count + 1 then return ask_for_writer() end

-- A Redis that is not trusted may come out of a restart or a failover with an old ledger, which
-- would refuse a winner's retry. Its ID changes then, and a writer must check the ledger first.
if awaited == '1' or was_awaited == '1' then
  local replication = tostring(redis.pcall('INFO', 'replication'))
  if server ~= (string.match(replication, 'master_replid:(%x+)') or '') then return ask_for_writer() end
end

-- 2. Judge each purchase in turn.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local not_selling = (closed == '1' or now >= tonumber(closes_at)) and ENDED
  or paused == '1' and PAUSED
  or postponed == '1' and CHANGING
local is_open, takes_entries = now >= tonumber(opens_at), now < tonumber(draw_at)

-- A variant's claims are its units held and its units waited for. They may exceed its stock.
local variants = {}
local function read_variant(position)
  local stock, held, waiting, withheld = unpack(redis.call('HMGET', state,
    'stock:' .. position, 'held:' .. position, 'waiting:' .. position, 'withheld:' .. position))
  variants[position] = stock and held and waiting and { stock = tonumber(stock), held = tonumber(held),
    waiting = tonumber(waiting), withheld = tonumber(withheld) or 0 }
  return variants[position]
end

local function has_too_many_orders(record)
  local lapses = 0
  for status_at = CLAIMED_BYTES + ORDER_BYTES, #record, ORDER_BYTES do
    if IS_LAPSE[sub(record, status_at, status_at)] then lapses = lapses + 1 end
  end
  return lapses > tonumber(max_lapses) or #record >= CLAIMED_BYTES + max_orders * ORDER_BYTES
end

local function read_options(i)
  local wait, early, price_seen, currency_seen = unpack_at('>BBdc3', options, (i - 1) * OPTION_BYTES + 1)
  return wait == 1, early == 1,
    price_seen >= 0 and price_seen ~= tonumber(price) or currency_seen ~= 'ANY' and currency_seen ~= currency
end

local count = #items / ITEM_BYTES
local outcomes, numbers, changed, won = {}, {}, {}, 0
for i = 1, count do
  local buyer, at = ARGV[MARKER + i], (i - 1) * ITEM_BYTES
  local quantity, position = unpack_at('>I4I2', items, at + ID_BYTES + 1)
  local wait, early, saw_other_price
  if options ~= '' then wait, early, saw_other_price = read_options(i) end
  local variant = variants[position] or read_variant(position)
  if not variant then return ask_for_writer() end
  local record = changed[buyer] or records[1 + i]
  local claimed = record and unpack_at('>I4', record) or 0
  local earlier = record and find(record, sub(items, at + 1, at + ID_BYTES), CLAIMED_BYTES + 1, true)
  local unclaimed = variant.stock - variant.held - variant.waiting
  local joins = takes_entries or quantity > unclaimed and wait and waiting_list == '1'

  local outcome, number
  if earlier then
    local earlier_quantity, earlier_position, placed_at, status =
      unpack_at('>I4I2dxxxxxxxxB', record, earlier + ID_BYTES)
    outcome = KEY_REUSED
    if earlier_quantity == quantity and earlier_position == position then
      numbers[#numbers + 1], numbers[#numbers + 2] = placed_at, status
      outcome, number = REPLAYED, variant.waiting - quantity
    end
  elseif not_selling then
    outcome = not_selling
  elseif not (is_open or early and now >= tonumber(early_opens_at)) then
    outcome = NOT_OPEN
  elseif saw_other_price then
    outcome = PRICE_CHANGED
  elseif claimed + quantity > limit then
    outcome, number = LIMIT_REACHED, claimed
  elseif record and has_too_many_orders(record) then
    outcome, number = TOO_MANY_ORDERS, claimed
  elseif joins and claimed > 0 then
    outcome, number = ALREADY_CLAIMS, claimed
  elseif joins and joined >= tonumber(max_entries) then
    outcome = LIST_FULL
  elseif not joins and quantity > unclaimed then
    outcome, number = unclaimed > 0 and TOO_FEW or SOLD_OUT, unclaimed > 0 and unclaimed
  elseif not joins and quantity > unclaimed - variant.withheld then
    outcome = CHANGING -- Units that are only withheld may yet stay on sale.
  elseif accepted + won - written >= max_backlog then
    outcome = BACKLOGGED
  else
    if joins then
      outcome, number = WAITING, variant.waiting
      variant.waiting, joined = variant.waiting + quantity, joined + 1
    else
      outcome, variant.held = UNPAID, variant.held + quantity
    end
    won, units, variant.changed = won + 1, units + quantity, true
    if not record then buyer_count = buyer_count + 1 end
    changed[buyer] = pack('>I4c0c0dI4I4c0', claimed + quantity, record and sub(record, CLAIMED_BYTES + 1) or '',
      sub(items, at + 1, at + ITEM_BYTES), now, accepted + won, 0, outcome)
  end
  outcomes[i] = outcome
  if number then numbers[#numbers + 1] = number end
end
local statuses = table.concat(outcomes)
local reply = { now, price, currency, limit, draw_at, statuses, numbers }
if won == 0 then return reply end

-- 3. Queue the new orders as one stream entry, and record them.
if won < count then
  local won_items, won_names, i = {}, {}, 0
  for name in string.gmatch(names, '[^\n]+') do
    i = i + 1
    if outcomes[i] == UNPAID or outcomes[i] == WAITING then
      won_items[#won_items + 1] = sub(items, (i - 1) * ITEM_BYTES + 1, i * ITEM_BYTES)
      won_names[#won_names + 1] = name
    end
  end
  items, names = table.concat(won_items), table.concat(won_names, '\n')
  statuses = string.gsub(statuses, '[^uw]', '')
end
local appended = redis.call('XADD', stream, 'NOMKSTREAM', '*',
  'previous', head, 'link', link, 'format', format, 'accepted', digits(accepted + won), 'at', digits(now),
  'price', price, 'currency', currency, 'limit', digits(limit), 'awaited', awaited,
  'items', items, 'buyers', names, 'statuses', statuses)
if not appended then return ask_for_writer() end

local new_records, size = {}, 0
for buyer, record in pairs(changed) do
  new_records[size + 1], new_records[size + 2], size = buyer, record, size + 2
end
redis.call('HSET', buyers, unpack(new_records))

local counters = { 'head', link, 'awaited', awaited, 'buyers', digits(buyer_count),
  'accepted', digits(accepted + won), 'units', digits(units), 'joined', digits(joined) }
for position, variant in pairs(variants) do
  if variant.changed then
    counters[#counters + 1], counters[#counters + 2] = 'held:' .. position, digits(variant.held)
    counters[#counters + 1], counters[#counters + 2] = 'waiting:' .. position, digits(variant.waiting)
  end
end
redis.call('HSET', state, unpack(counters))

-- Writers keep at a sale until its backlog is empty, so only the first entry has to wake them.
if accepted == written then redis.call('PUBLISH', wake_channel, sale) end
return reply
