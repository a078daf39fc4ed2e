-- Format 2: variants, a log of changes that a restore can't imitate, and events stored once.
--
-- This also fences release 0.1. Each of its statements that could touch an order, the stock or
-- an event names a table or a column that is gone after this.

-- In the order in which release 0.1 takes its locks, and in one go.
LOCK TABLE seckill.cursors, seckill.orders, seckill.sales, seckill.releases, seckill.restocks,
  seckill.webhooks, seckill.deliveries IN ACCESS EXCLUSIVE MODE;

ALTER TABLE seckill.cursors RENAME TO stream_cursors;
ALTER TABLE seckill.stream_cursors
  -- A rebuild takes two transactions. Until this time, other writers leave the second to it.
  ADD rebuilding_until timestamptz,
  ADD reject_conflicts boolean NOT NULL DEFAULT false,
  -- What the last recovery leaves to a person.
  ADD recovery_notes text[] NOT NULL DEFAULT '{}';
CREATE INDEX stream_cursors_stopped ON seckill.stream_cursors (sale) WHERE stopped IS NOT NULL;
CREATE INDEX stream_cursors_recovering ON seckill.stream_cursors (sale) WHERE recovering;

-- What has stock. A sale without variants has one row here, with no ID.
CREATE TABLE seckill.variants (
  sale          bigint NOT NULL REFERENCES seckill.sales ON DELETE CASCADE,
  position      smallint NOT NULL,
  id            text COLLATE "C",
  label         text,
  stock         bigint NOT NULL,
  initial_stock bigint NOT NULL,
  -- Units in orders of that status.
  unpaid        bigint NOT NULL DEFAULT 0,
  paid          bigint NOT NULL DEFAULT 0,
  PRIMARY KEY (sale, position),
  CONSTRAINT never_oversold CHECK (unpaid >= 0 AND paid >= 0 AND unpaid + paid <= stock)
);
INSERT INTO seckill.variants (sale, position, stock, initial_stock, unpaid, paid)
SELECT id, 0, stock, coalesce(initial_stock, stock), unpaid, paid FROM seckill.sales;

ALTER TABLE seckill.sales
  DROP unpaid, DROP paid, DROP initial_stock,
  -- The key of the hash by which the ledger knows a buyer. For the sales that exist it is derived,
  -- so that a backup from before this migration gets the same keys when it is migrated again.
  ADD buyer_key uuid NOT NULL
    GENERATED ALWAYS AS (encode(substr(sha256((id::text || ' ' || slug)::bytea), 1, 16), 'hex')::uuid) STORED;
ALTER TABLE seckill.sales ALTER buyer_key DROP EXPRESSION;
ALTER TABLE seckill.sales ALTER buyer_key SET DEFAULT gen_random_uuid();

ALTER TABLE seckill.orders
  ADD variant smallint NOT NULL DEFAULT 0,
  -- Set only while `buyer` is empty: a restore lost the name, and the ledger knew just this.
  ADD buyer_hash uuid;

ALTER TABLE seckill.restocks ADD variant smallint NOT NULL DEFAULT 0;
ALTER TABLE seckill.restocks ALTER variant DROP DEFAULT;

-- The outbox: each commit that the ledger must follow, with the orders that it changed. A row
-- stays until a later one is delivered. Every ledger is rebuilt now, so the old outbox can go.
DROP TABLE seckill.releases;
CREATE TABLE seckill.changes (
  sale   bigint NOT NULL REFERENCES seckill.sales ON DELETE CASCADE,
  number bigint NOT NULL,
  -- After a restore the same number names another change, but not the same link.
  link   bigint NOT NULL DEFAULT (random() * 2 ^ 62)::bigint,
  orders uuid[] NOT NULL DEFAULT '{}',
  PRIMARY KEY (sale, number)
);

CREATE OR REPLACE VIEW seckill.order_details AS
SELECT o.sale AS sale_id, o.id, s.slug AS sale, o.buyer, o.quantity, o.status,
       o.quantity * s.price_minor AS total_minor, s.currency,
       o.placed_at, o.pay_by, o.payment_reference, o.refund_reference,
       (SELECT v.id FROM seckill.variants v WHERE v.sale = o.sale AND position = o.variant) AS variant,
       o.variant AS variant_position, o.buyer_hash
FROM seckill.orders o JOIN seckill.sales s ON s.id = o.sale;

CREATE OR REPLACE VIEW seckill.order_report AS
SELECT id, sale, buyer, quantity, status::text, total_minor, currency, placed_at, variant
FROM seckill.order_details;

-- A sale's named variants, as the API shows them.
CREATE FUNCTION seckill.variants_of(sale_id bigint) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT coalesce(jsonb_agg(jsonb_build_object('id', id, 'label', label, 'stock', stock) ORDER BY position), '[]')
  FROM seckill.variants WHERE sale = sale_id AND id IS NOT NULL
$$;

CREATE VIEW seckill.catalog AS
SELECT id, slug, opens_at, archived, version, buyer_key,
       (SELECT coalesce(jsonb_object_agg(v.id, position), '{}') FROM seckill.variants v
        WHERE v.sale = s.id AND v.id IS NOT NULL) AS variants
FROM seckill.sales s;

-- All that is compared with a ledger, which keeps its times in milliseconds.
CREATE VIEW seckill.sale_totals AS
SELECT s.id, slug, buyer_key, price_minor, currency, per_buyer_limit, paused, closed, archived,
       date_trunc('milliseconds', opens_at) AS opens_at, date_trunc('milliseconds', closes_at) AS closes_at,
       pay_within_seconds, last_change, delivered, clock_timestamp() AS now, v.*, c.*
FROM seckill.sales s JOIN seckill.stream_cursors c ON c.sale = s.id, LATERAL (
  SELECT jsonb_agg(jsonb_build_object('id', v.id, 'stock', v.stock) ORDER BY position) AS variants,
         array_agg(unpaid ORDER BY position) AS unpaid, array_agg(paid ORDER BY position) AS paid,
         bool_and(paid >= v.stock) AS all_paid
  FROM seckill.variants v WHERE v.sale = s.id) v;

CREATE OR REPLACE FUNCTION seckill.announce(sale seckill.sales, bump bigint) RETURNS void LANGUAGE sql AS $$
  SELECT pg_notify('seckill_sales', json_build_object('id', sale.id, 'bump', bump)::text)
$$;

CREATE OR REPLACE FUNCTION seckill.sale_created() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO seckill.stream_cursors (sale, link) VALUES (NEW.id, NEW.id);
  -- seckill adds a sale's variants in the same statement. A sale made by hand has none.
  INSERT INTO seckill.variants (sale, position, stock, initial_stock)
  VALUES (NEW.id, 0, NEW.stock, NEW.stock) ON CONFLICT DO NOTHING;
  PERFORM seckill.announce(NEW, NEW.version);
  RETURN NULL;
END $$;

-- These rules live in a trigger so that an edit by hand in psql follows them too.
CREATE OR REPLACE FUNCTION seckill.sale_changed() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  -- A change of any other column makes a new version of the page.
  not_shown text[] := '{last_change, delivered, unlinked}';
  repriced boolean := (NEW.price_minor, NEW.currency, NEW.per_buyer_limit, NEW.opens_at)
    IS DISTINCT FROM (OLD.price_minor, OLD.currency, OLD.per_buyer_limit, OLD.opens_at);
BEGIN
  IF (NEW.id, NEW.slug, NEW.buyer_key) <> (OLD.id, OLD.slug, OLD.buyer_key) THEN
    RAISE 'A sale keeps its ID, its slug and its key.';
  ELSIF repriced AND OLD.opens_at <= clock_timestamp()
    AND NOT (SELECT recovering FROM seckill.stream_cursors WHERE sale = OLD.id) THEN
    RAISE 'Price, currency, buyer limit and opening time are fixed once the sale has opened.';
  ELSIF OLD.closed AND NOT NEW.closed THEN
    RAISE 'Closing a sale is final.';
  END IF;

  -- seckill changes the variants first, so stock that differs from their sum was edited by hand.
  IF NEW.stock <> OLD.stock AND NEW.stock <> (SELECT sum(stock) FROM seckill.variants WHERE sale = OLD.id) THEN
    IF NEW.stock < OLD.stock THEN
      RAISE 'Only Redis knows which units are unsold. Lower the stock with: seckill sale restock % -N', OLD.slug;
    END IF;
    UPDATE seckill.variants SET stock = NEW.stock WHERE sale = OLD.id AND id IS NULL;
    IF NOT FOUND THEN
      RAISE 'Each variant has its own stock. Add to one with: seckill sale restock % N --variant ID', OLD.slug;
    END IF;
  END IF;

  IF NEW.closed AND NOT OLD.closed THEN
    NEW.closed_at := now();
  END IF;
  IF repriced OR NEW.last_change <> OLD.last_change OR (NEW.stock, NEW.closes_at, NEW.paused, NEW.closed)
    IS DISTINCT FROM (OLD.stock, OLD.closes_at, OLD.paused, OLD.closed)
  THEN
    NEW.last_change := OLD.last_change + 1;
    -- A change of orders has added its own row.
    INSERT INTO seckill.changes (sale, number) VALUES (NEW.id, NEW.last_change) ON CONFLICT DO NOTHING;
  END IF;
  IF to_jsonb(NEW) - not_shown <> to_jsonb(OLD) - not_shown THEN
    NEW.version := greatest(OLD.version + 1, extract(epoch FROM clock_timestamp()) * 1e6);
    PERFORM seckill.announce(NEW, NEW.version - OLD.version);
  END IF;
  RETURN NEW;
END $$;

ALTER TABLE seckill.deliveries RENAME event TO event_type;

ALTER TABLE seckill.webhooks
  -- After a rotation, the secret before it signs too, for a while.
  ADD previous_secret text,
  ADD rotated_at      timestamptz,
  -- The receiver is down, or has asked for a pause.
  ADD paused_until    timestamptz,
  -- The receiver has answered 410.
  ADD disabled        boolean NOT NULL DEFAULT false;

-- Events are stored once, in batches, however many webhooks there are. A batch becomes rows of
-- `deliveries` only when a receiver is ready for it, so one that is down costs next to nothing.
CREATE TABLE seckill.event_batches (
  id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  happened_at   timestamptz NOT NULL DEFAULT now(),
  events        json NOT NULL
);
CREATE TABLE seckill.unsent_batches (
  webhook uuid NOT NULL,
  batch   bigint NOT NULL,
  PRIMARY KEY (webhook, batch)
);
CREATE INDEX unsent_batches_by_batch ON seckill.unsent_batches (batch);

CREATE FUNCTION seckill.record_events(orders seckill.orders[], unpaid_event text) RETURNS void LANGUAGE sql AS $$
  WITH batches AS (
    INSERT INTO seckill.event_batches (events)
    SELECT json_agg(json_build_object(
        'type', 'order.' || CASE WHEN o.status = 'unpaid' THEN unpaid_event ELSE o.status::text END,
        'data', json_build_object('id', o.id, 'sale', s.slug, 'buyer', o.buyer, 'variant', v.id,
          'quantity', o.quantity, 'total_minor', o.quantity * s.price_minor, 'currency', s.currency,
          'status', o.status, 'placed_at', o.placed_at, 'pay_by', o.pay_by,
          'payment_reference', o.payment_reference, 'refund_reference', o.refund_reference)))
    FROM unnest(orders) WITH ORDINALITY o
    JOIN seckill.sales s ON s.id = o.sale
    JOIN seckill.variants v ON v.sale = o.sale AND v.position = o.variant
    GROUP BY o.ordinality / 256
    RETURNING id)
  INSERT INTO seckill.unsent_batches SELECT w.id, b.id FROM seckill.webhooks w, batches b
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
    PERFORM seckill.record_events(ARRAY(
      SELECT o FROM (
        SELECT o, is_new, count(*) OVER (PARTITION BY (o).id, (o).status, (o).pay_by) AS alike
        FROM (SELECT c::seckill.orders AS o, true AS is_new FROM changed c
              UNION ALL SELECT e::seckill.orders, false FROM earlier e) versions) compared
      WHERE is_new AND alike = 1
    ), 'extended');
  END IF;
  RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER changed AFTER UPDATE ON seckill.orders
REFERENCING OLD TABLE AS earlier NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION seckill.orders_changed();
