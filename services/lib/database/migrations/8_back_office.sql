-- Finding orders, partial refunds, blocked and erased buyers, rehearsals and named tokens.

ALTER TABLE seckill.sales ADD rehearsal boolean NOT NULL DEFAULT false;

ALTER TABLE seckill.orders
  ADD refunded_quantity integer NOT NULL DEFAULT 0,
  ADD history           jsonb,
  -- The name is gone for good. `buyer_hash` keeps the buyer's limit.
  ADD buyer_erased      boolean NOT NULL DEFAULT false;
-- A new order is in none of these, so a rush does not pay for them.
CREATE INDEX orders_settled ON seckill.orders (sale, variant, status, id) WHERE status NOT IN ('unpaid', 'waiting');
CREATE INDEX orders_by_payment ON seckill.orders (payment_reference) WHERE payment_reference IS NOT NULL;
CREATE INDEX orders_by_refund ON seckill.orders (refund_reference) WHERE refund_reference IS NOT NULL;

ALTER TABLE seckill.variants ADD expired_orders bigint NOT NULL DEFAULT 0;
UPDATE seckill.variants v SET expired_orders = counted.orders
FROM (SELECT sale, variant, count(*) AS orders FROM seckill.orders WHERE status = 'expired' GROUP BY 1, 2) counted
WHERE (v.sale, v.position) = (counted.sale, counted.variant);

DROP VIEW seckill.sale_details;
CREATE VIEW seckill.sale_details AS
SELECT *, seckill.variants_of(id) AS variants, seckill.draw_of(id, draw_at) AS draw FROM seckill.sales;

CREATE FUNCTION seckill.results_of(sale_id bigint) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_agg(jsonb_build_object('stock', stock, 'unpaid', unpaid, 'paid', paid, 'waiting', waiting,
    'expired_orders', expired_orders) ORDER BY position)
  FROM seckill.variants WHERE sale = sale_id
$$;

-- The IDs of one buyer's orders in a sale begin with the same six bytes.
CREATE FUNCTION seckill.padded_id(prefix bytea, padding text) RETURNS uuid LANGUAGE sql IMMUTABLE AS $$
  SELECT rpad(encode(substr(prefix, 1, 6), 'hex'), 32, padding)::uuid
$$;

CREATE FUNCTION seckill.sale_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify('seckill_sales', json_build_object('id', OLD.id, 'bump', -OLD.version,
    'deleted', json_build_object('slug', OLD.slug, 'version', OLD.version))::text);
  RETURN NULL;
END $$;

CREATE TRIGGER deleted AFTER DELETE ON seckill.sales FOR EACH ROW EXECUTE FUNCTION seckill.sale_deleted();

-- A block is kept by a keyed hash, so that it outlives the erasure of its name.
ALTER TABLE seckill.settings ADD block_key uuid NOT NULL DEFAULT gen_random_uuid();
CREATE TABLE seckill.blocked_buyers (
  hash       uuid PRIMARY KEY,
  buyer      text COLLATE "C",
  blocked_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE seckill.admin_tokens (
  name       text COLLATE "C" PRIMARY KEY,
  scope      text NOT NULL,
  -- SHA-256, in hex. The token is random and long, so a slower hash would add nothing.
  hash       text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now()
);

CREATE FUNCTION seckill.touch_settings() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE seckill.settings SET version = version;
  RETURN NULL;
END $$;

CREATE TRIGGER changed BEFORE INSERT OR DELETE ON seckill.blocked_buyers
FOR EACH STATEMENT EXECUTE FUNCTION seckill.touch_settings();
CREATE TRIGGER changed BEFORE INSERT OR UPDATE OR DELETE ON seckill.admin_tokens
FOR EACH STATEMENT EXECUTE FUNCTION seckill.touch_settings();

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
         FROM seckill.variants v WHERE v.sale = o.sale AND position = o.variant) END AS ahead,
       CASE WHEN o.status = 'refunded' THEN o.quantity ELSE o.refunded_quantity END AS refunded_quantity,
       coalesce(o.history, '[]') AS history, o.buyer_erased, s.rehearsal
FROM seckill.orders o JOIN seckill.sales s ON s.id = o.sale
LEFT JOIN LATERAL (
  SELECT place, turn FROM seckill.draw_entries e
  WHERE o.ticket IS NOT NULL AND e.sale = o.sale AND e.ticket = o.ticket AND e.id = o.id OFFSET 0) entry ON true;

CREATE OR REPLACE VIEW seckill.order_report AS
SELECT id, sale, buyer, quantity, status::text, total_minor, currency, placed_at, variant, refunded_quantity
FROM seckill.order_details WHERE NOT rehearsal;

ALTER TABLE seckill.webhooks ADD rehearsals boolean NOT NULL DEFAULT false;
UPDATE seckill.webhooks SET events = events || '{order.partially_refunded}' WHERE 'order.refunded' = ANY (events);
ALTER TABLE seckill.event_batches ADD rehearsal boolean NOT NULL DEFAULT false;

-- Each batch has events of one type, and is stored only if some webhook wants that type.
CREATE OR REPLACE FUNCTION seckill.record_events(orders seckill.orders[], unpaid_event text) RETURNS void LANGUAGE sql AS $$
  WITH batches AS (
    INSERT INTO seckill.event_batches (event_type, rehearsal, events)
    SELECT type, s.rehearsal, json_agg(json_build_object('type', type,
        'data', json_build_object('id', o.id, 'sale', s.slug, 'buyer', o.buyer, 'variant', v.id,
          'quantity', o.quantity, 'total_minor', o.quantity * s.price_minor, 'currency', s.currency,
          'status', o.status, 'placed_at', o.placed_at, 'pay_by', o.pay_by,
          'payment_reference', o.payment_reference, 'refund_reference', o.refund_reference,
          'refunded_quantity', o.refunded_quantity, 'history', coalesce(o.history, '[]'),
          'buyer_erased', o.buyer_erased, 'rehearsal', s.rehearsal,
          'ticket', replace(o.ticket::text, '-', ''), 'place', CASE WHEN o.ticket IS NOT NULL THEN (
            SELECT place FROM seckill.draw_entries e WHERE e.sale = o.sale AND e.ticket = o.ticket AND e.id = o.id) END)))
    FROM (SELECT *, 'order.' || CASE WHEN status = 'unpaid' THEN unpaid_event
            WHEN status = 'paid' AND refunded_quantity > 0 THEN 'partially_refunded' ELSE status::text END AS type
          FROM unnest(orders) WITH ORDINALITY) o
    JOIN seckill.sales s ON s.id = o.sale
    JOIN seckill.variants v ON v.sale = o.sale AND v.position = o.variant
    WHERE type = ANY (ARRAY(SELECT DISTINCT unnest(events) FROM seckill.webhooks))
      AND (NOT s.rehearsal OR EXISTS (SELECT FROM seckill.webhooks WHERE rehearsals))
    GROUP BY type, s.rehearsal, o.ordinality / 256
    RETURNING id, event_type, rehearsal)
  INSERT INTO seckill.unsent_batches
  SELECT w.id, b.id FROM seckill.webhooks w JOIN batches b ON b.event_type = ANY (w.events) AND (w.rehearsals OR NOT b.rehearsal)
$$;

-- Each new order, status, deadline or refund is an event, recorded by the transaction that made it.
CREATE OR REPLACE FUNCTION seckill.orders_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM seckill.webhooks) THEN
    RETURN NULL;
  ELSIF TG_OP = 'INSERT' THEN
    PERFORM seckill.record_events(ARRAY(SELECT o::seckill.orders FROM changed o), 'created');
  ELSE
    -- Erasing a name, or filling in a lost name or reference, is no event.
    PERFORM seckill.record_events(array_agg(o), CASE WHEN was_waiting THEN 'created' ELSE 'extended' END)
    FROM (
      SELECT o, is_new, count(*) OVER (PARTITION BY (o).id, (o).status, (o).pay_by, (o).refunded_quantity) AS alike,
             bool_or((o).status = 'waiting') OVER (PARTITION BY (o).id) AS was_waiting
      FROM (SELECT c::seckill.orders AS o, true AS is_new FROM changed c
            UNION ALL SELECT e::seckill.orders, false FROM earlier e) versions) compared
    WHERE is_new AND alike = 1 GROUP BY was_waiting;
  END IF;
  RETURN NULL;
END $$;
