#!lua
-- Judges one batch of purchases. It decides everything before its first write, because a script
-- can't roll back, and makes at most three writes whatever the batch's size.
--
-- KEYS: state, buyers, stream
-- ARGV: wake channel, sale, link, awaited, max_backlog, max_orders, the items, the buyers' names,
--       marker, then each buyer's hash
-- Reply: nil when the ledger can't be used; else the time, the price, the currency, one letter
--        per purchase, and the time of the original order for each replay.
local state, buyers, stream = KEYS[1], KEYS[2], KEYS[3]
local wake_channel, sale, link, awaited = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local max_backlog, max_orders, items, names = tonumber(ARGV[5]), tonumber(ARGV[6]), ARGV[7], ARGV[8]
local MARKER = 9

-- An item is an order's ID, quantity and variant. src/record.rs describes these bytes.
local ID_BYTES, ITEM_BYTES, HELD_BYTES, ORDER_BYTES = 16, 22, 4, 35
local UNPAID = 'u'
local ACCEPTED, REPLAYED, KEY_REUSED = 'a', 'r', 'k'
local ENDED, PAUSED, NOT_OPEN, LIMIT_REACHED, SOLD_OUT = 'e', 'p', 'n', 'l', 's'
local BACKLOGGED, CHANGING = 'b', 'c'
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
  'accepted', 'units', 'written', 'awaited')
for _, value in ipairs(fields) do
  if not value then return ask_for_writer() end
end
local format, phase, epoch, server, head, price, currency, limit, paused, closed, postponed,
  opens_at, closes_at, buyer_count, accepted, units, written, was_awaited = unpack(fields)
if format ~= '2' or phase ~= 'ready' then return ask_for_writer() end

limit, buyer_count = tonumber(limit), tonumber(buyer_count)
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
  or now < tonumber(opens_at) and NOT_OPEN

local variants = {}
local function read_variant(position)
  local stock, held, withheld =
    unpack(redis.call('HMGET', state, 'stock:' .. position, 'held:' .. position, 'withheld:' .. position))
  variants[position] = stock and held
    and { stock = tonumber(stock), held = tonumber(held), withheld = tonumber(withheld) or 0 }
  return variants[position]
end

local count, longest_record = #items / ITEM_BYTES, HELD_BYTES + max_orders * ORDER_BYTES
local outcomes, replay_times, changed, won = {}, {}, {}, 0
for i = 1, count do
  local buyer, at = ARGV[MARKER + i], (i - 1) * ITEM_BYTES
  local quantity, position = unpack_at('>I4I2', items, at + ID_BYTES + 1)
  local variant = variants[position] or read_variant(position)
  if not variant then return ask_for_writer() end
  local record = changed[buyer] or records[1 + i]
  local holding = record and unpack_at('>I4', record) or 0
  local earlier = record and find(record, sub(items, at + 1, at + ID_BYTES), HELD_BYTES + 1, true)

  if earlier then
    local earlier_quantity, earlier_position, placed_at = unpack_at('>I4I2d', record, earlier + ID_BYTES)
    if earlier_quantity == quantity and earlier_position == position then
      outcomes[i] = REPLAYED
      replay_times[#replay_times + 1] = placed_at
    else
      outcomes[i] = KEY_REUSED
    end
  elseif not_selling then
    outcomes[i] = not_selling
  elseif holding + quantity > limit or record and #record >= longest_record then
    outcomes[i] = LIMIT_REACHED
  elseif variant.held + quantity > variant.stock then
    outcomes[i] = SOLD_OUT
  elseif variant.held + quantity > variant.stock - variant.withheld then
    outcomes[i] = CHANGING -- Units that are only withheld may yet stay on sale.
  elseif accepted + won - written >= max_backlog then
    outcomes[i] = BACKLOGGED
  else
    outcomes[i], won, units = ACCEPTED, won + 1, units + quantity
    variant.held, variant.sold = variant.held + quantity, true
    if not record then buyer_count = buyer_count + 1 end
    changed[buyer] = pack('>I4c0c0dI4c0', holding + quantity, record and sub(record, HELD_BYTES + 1) or '',
      sub(items, at + 1, at + ITEM_BYTES), now, accepted + won, UNPAID)
  end
end
local reply = { now, price, currency, table.concat(outcomes), replay_times }
if won == 0 then return reply end

-- 3. Queue the winners as one stream entry, and record them.
if won < count then
  local won_items, won_names, i = {}, {}, 0
  for name in string.gmatch(names, '[^\n]+') do
    i = i + 1
    if outcomes[i] == ACCEPTED then
      won_items[#won_items + 1] = sub(items, (i - 1) * ITEM_BYTES + 1, i * ITEM_BYTES)
      won_names[#won_names + 1] = name
    end
  end
  items, names = table.concat(won_items), table.concat(won_names, '\n')
end
local appended = redis.call('XADD', stream, 'NOMKSTREAM', '*',
  'previous', head, 'link', link, 'format', format, 'accepted', digits(accepted + won), 'at', digits(now),
  'price', price, 'currency', currency, 'limit', digits(limit), 'awaited', awaited,
  'items', items, 'buyers', names)
if not appended then return ask_for_writer() end

local new_records, size = {}, 0
for buyer, record in pairs(changed) do
  new_records[size + 1], new_records[size + 2], size = buyer, record, size + 2
end
redis.call('HSET', buyers, unpack(new_records))

local counters = { 'head', link, 'awaited', awaited, 'buyers', digits(buyer_count),
  'accepted', digits(accepted + won), 'units', digits(units) }
for position, variant in pairs(variants) do
  if variant.sold then
    counters[#counters + 1], counters[#counters + 2] = 'held:' .. position, digits(variant.held)
  end
end
redis.call('HSET', state, unpack(counters))

-- Writers keep at a sale until its backlog is empty, so only the first entry has to wake them.
if accepted == written then redis.call('PUBLISH', wake_channel, sale) end
return reply
