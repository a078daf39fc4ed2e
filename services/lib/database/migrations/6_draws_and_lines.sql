-- Draws, waiting lists and early access.

ALTER TABLE seckill.sales
  ADD draw_at        timestamptz,
  ADD drawn          boolean NOT NULL DEFAULT false,
  ADD waiting_list   boolean NOT NULL DEFAULT false,
  ADD max_entries    bigint NOT NULL DEFAULT 1000000,
  ADD max_lapses     bigint NOT NULL DEFAULT 5,
  ADD listed         boolean NOT NULL DEFAULT true,
  ADD early_group    text,
  ADD early_opens_at timestamptz;
CREATE INDEX sales_to_draw ON seckill.sales (draw_at) WHERE draw_at IS NOT NULL AND NOT drawn AND NOT closed;

ALTER TABLE seckill.variants
  -- Units in waiting orders.
  ADD waiting       bigint NOT NULL DEFAULT 0,
  -- Orders that have ever entered the draw or joined the line.
  ADD joined        bigint NOT NULL DEFAULT 0,
  ADD next_turn     integer NOT NULL DEFAULT 0,
  ADD line_progress jsonb;
CREATE INDEX variants_with_a_line ON seckill.variants (sale) WHERE waiting > 0;

ALTER TABLE seckill.orders
  -- An entry in a draw has a ticket, and an order that joined the line has a turn.
  ADD ticket uuid,
  ADD turn   integer;

-- The orders that wait for their turn. With the quantity in the key, the first one that fits is
-- found at once, however many before it want more.
CREATE TABLE seckill.line (
  sale     bigint NOT NULL,
  id       uuid NOT NULL,
  quantity integer NOT NULL,
  turn     integer NOT NULL,
  variant  smallint NOT NULL,
  PRIMARY KEY (sale, variant, quantity, turn)
);

-- The seed has a table of its own, so that nothing which reads a sale can leak it.
CREATE TABLE seckill.draws (
  sale         bigint PRIMARY KEY REFERENCES seckill.sales ON DELETE CASCADE,
  seed         text NOT NULL DEFAULT replace(gen_random_uuid()::text || gen_random_uuid(), '-', ''),
  entries      bigint,
  entries_hash text
);

-- The sealed list, and what the draw made of it. It never changes. Adding these rows is several
-- times quicker than updating as many orders.
CREATE TABLE seckill.draw_entries (
  sale     bigint NOT NULL,
  ticket   uuid NOT NULL,
  id       uuid NOT NULL,
  quantity integer NOT NULL,
  place    integer NOT NULL,
  turn     integer NOT NULL,
  variant  smallint NOT NULL,
  PRIMARY KEY (sale, ticket)
);

CREATE FUNCTION seckill.add_draw() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO seckill.draws (sale) VALUES (NEW.id) ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

CREATE TRIGGER given_a_draw AFTER INSERT OR UPDATE OF draw_at ON seckill.sales
FOR EACH ROW WHEN (NEW.draw_at IS NOT NULL) EXECUTE FUNCTION seckill.add_draw();

-- Triggers run in the order of their names, so `changed` then adds the change that this numbers.
CREATE FUNCTION seckill.access_changed() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  rescheduled boolean := (NEW.draw_at, NEW.early_opens_at) IS DISTINCT FROM (OLD.draw_at, OLD.early_opens_at);
BEGIN
  IF (rescheduled OR (NEW.price_minor, NEW.currency, NEW.per_buyer_limit, NEW.opens_at)
      IS DISTINCT FROM (OLD.price_minor, OLD.currency, OLD.per_buyer_limit, OLD.opens_at))
    AND least(OLD.opens_at, OLD.early_opens_at) <= clock_timestamp()
    AND NOT (SELECT recovering FROM seckill.stream_cursors WHERE sale = OLD.id) THEN
    RAISE 'Price, currency, buyer limit, opening times and draw time are fixed once the sale has opened.';
  ELSIF OLD.drawn AND NOT NEW.drawn THEN
    RAISE 'A draw is final.';
  END IF;
  IF rescheduled OR (NEW.drawn, NEW.waiting_list, NEW.max_entries, NEW.max_lapses)
    <> (OLD.drawn, OLD.waiting_list, OLD.max_entries, OLD.max_lapses) THEN
    NEW.last_change := OLD.last_change + 1;
  END IF;
  RETURN NEW;
END $$;

CREATE TRIGGER access_changed
BEFORE UPDATE OF price_minor, currency, per_buyer_limit, opens_at, early_opens_at, draw_at, drawn,
  waiting_list, max_entries, max_lapses ON seckill.sales
FOR EACH ROW EXECUTE FUNCTION seckill.access_changed();

-- Sales as the API shows them. The seed is shown only once the list is sealed.
CREATE FUNCTION seckill.draw_of(sale_id bigint, draw_at timestamptz) RETURNS jsonb LANGUAGE sql STABLE STRICT AS $$
  SELECT jsonb_build_object('draw_at', draw_at, 'seed_hash', encode(sha256(seed::bytea), 'hex'),
    'seed', CASE WHEN entries_hash IS NOT NULL THEN seed END, 'entries', entries, 'entries_hash', entries_hash)
  FROM seckill.draws WHERE sale = sale_id
$$;

CREATE VIEW seckill.sale_details AS
SELECT *, seckill.variants_of(id) AS variants, seckill.draw_of(id, draw_at) AS draw FROM seckill.sales;

-- Sales in which a waiting order would get its units now.
CREATE VIEW seckill.sales_to_serve AS
SELECT sale AS id FROM seckill.variants v
WHERE waiting > 0 AND unpaid + paid < stock
  AND (SELECT NOT paused AND (drawn OR draw_at IS NULL) FROM seckill.sales WHERE id = v.sale)
  AND (SELECT true FROM seckill.line WHERE sale = v.sale AND variant = position
       AND quantity <= (stock - unpaid - paid)::integer ORDER BY quantity DESC LIMIT 1);

CREATE OR REPLACE VIEW seckill.order_details AS
SELECT o.sale AS sale_id, o.id, s.slug AS sale, o.buyer, o.quantity, o.status,
       o.quantity * s.price_minor AS total_minor, s.currency,
       o.placed_at, o.pay_by, o.payment_reference, o.refund_reference,
       (SELECT v.id FROM seckill.variants v WHERE v.sale = o.sale AND position = o.variant) AS variant,
       o.variant AS variant_position, o.buyer_hash,
       o.ticket, entry.place, coalesce(o.turn, entry.turn) AS turn,
       -- Neither the turns before this one nor the units that others wait for can be too few.
       CASE WHEN o.status = 'waiting' AND coalesce(o.turn, entry.turn) IS NOT NULL THEN (
         SELECT least(waiting - o.quantity, CASE WHEN s.drawn OR s.draw_at IS NULL THEN
           coalesce(o.turn, entry.turn) - coalesce((line_progress ->> 'first_turn')::integer, 0) END)
         FROM seckill.variants v WHERE v.sale = o.sale AND position = o.variant) END AS ahead
FROM seckill.orders o JOIN seckill.sales s ON s.id = o.sale
LEFT JOIN LATERAL (
  SELECT place, turn FROM seckill.draw_entries e
  WHERE o.ticket IS NOT NULL AND e.sale = o.sale AND e.ticket = o.ticket AND e.id = o.id OFFSET 0) entry ON true;

CREATE OR REPLACE VIEW seckill.catalog AS
SELECT id, slug, opens_at, archived, version, buyer_key,
       (SELECT coalesce(jsonb_object_agg(v.id, position), '{}') FROM seckill.variants v
        WHERE v.sale = s.id AND v.id IS NOT NULL) AS variants,
       early_group
FROM seckill.sales s;

DROP VIEW seckill.sale_totals;
CREATE VIEW seckill.sale_totals AS
SELECT s.id, slug, buyer_key, price_minor, currency, per_buyer_limit, paused, closed, archived,
       date_trunc('milliseconds', opens_at) AS opens_at, date_trunc('milliseconds', closes_at) AS closes_at,
       date_trunc('milliseconds', early_opens_at) AS early_opens_at, date_trunc('milliseconds', draw_at) AS draw_at,
       drawn, waiting_list, max_entries, max_lapses,
       pay_within_seconds, last_change, delivered, clock_timestamp() AS now, v.*, c.*
FROM seckill.sales s JOIN seckill.stream_cursors c ON c.sale = s.id, LATERAL (
  SELECT jsonb_agg(jsonb_build_object('id', v.id, 'stock', v.stock)) AS variants,
         array_agg(unpaid) AS unpaid, array_agg(paid) AS paid, array_agg(waiting) AS waiting,
         sum(joined)::bigint AS joined, bool_and(paid >= v.stock) AS all_paid,
         coalesce(jsonb_object_agg(position, line_progress) FILTER (WHERE line_progress IS NOT NULL), '{}') AS lines
  FROM (SELECT * FROM seckill.variants WHERE sale = s.id ORDER BY position) v) v;

ALTER TABLE seckill.webhooks ADD events text[] NOT NULL DEFAULT
  '{order.created, order.extended, order.paid, order.cancelled, order.expired, order.refunded, order.rejected}';
ALTER TABLE seckill.webhooks ALTER events DROP DEFAULT;
ALTER TABLE seckill.event_batches ADD event_type text;

-- Each batch has events of one type, and is stored only if some webhook wants that type.
CREATE OR REPLACE FUNCTION seckill.record_events(orders seckill.orders[], unpaid_event text) RETURNS void LANGUAGE sql AS $$
  WITH batches AS (
    INSERT INTO seckill.event_batches (event_type, events)
    SELECT type, json_agg(json_build_object('type', type,
        'data', json_build_object('id', o.id, 'sale', s.slug, 'buyer', o.buyer, 'variant', v.id,
          'quantity', o.quantity, 'total_minor', o.quantity * s.price_minor, 'currency', s.currency,
          'status', o.status, 'placed_at', o.placed_at, 'pay_by', o.pay_by,
          'payment_reference', o.payment_reference, 'refund_reference', o.refund_reference,
          'ticket', replace(o.ticket::text, '-', ''), 'place', CASE WHEN o.ticket IS NOT NULL THEN (
            SELECT place FROM seckill.draw_entries e WHERE e.sale = o.sale AND e.ticket = o.ticket AND e.id = o.id) END)))
    FROM (SELECT *, 'order.' || CASE WHEN status = 'unpaid' THEN unpaid_event ELSE status::text END AS type
          FROM unnest(orders) WITH ORDINALITY) o
    JOIN seckill.sales s ON s.id = o.sale
    JOIN seckill.variants v ON v.sale = o.sale AND v.position = o.variant
    WHERE type = ANY (ARRAY(SELECT DISTINCT unnest(events) FROM seckill.webhooks))
    GROUP BY type, o.ordinality / 256
    RETURNING id, event_type)
  INSERT INTO seckill.unsent_batches
  SELECT w.id, b.id FROM seckill.webhooks w JOIN batches b ON b.event_type = ANY (w.events)
$$;

-- Each new order, status or deadline is an event, recorded by the transaction that made it.
CREATE OR REPLACE FUNCTION seckill.orders_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM seckill.webhooks) THEN
    RETURN NULL;
  ELSIF TG_OP = 'INSERT' THEN
    PERFORM seckill.record_events(ARRAY(SELECT o::seckill.orders FROM changed o), 'created');
  ELSE
    -- Filling in a lost name or reference is no event.
    PERFORM seckill.record_events(array_agg(o), CASE WHEN was_waiting THEN 'created' ELSE 'extended' END)
    FROM (
      SELECT o, is_new, count(*) OVER (PARTITION BY (o).id, (o).status, (o).pay_by) AS alike,
             bool_or((o).status = 'waiting') OVER (PARTITION BY (o).id) AS was_waiting
      FROM (SELECT c::seckill.orders AS o, true AS is_new FROM changed c
            UNION ALL SELECT e::seckill.orders, false FROM earlier e) versions) compared
    WHERE is_new AND alike = 1 GROUP BY was_waiting;
  END IF;
  RETURN NULL;
END $$;
