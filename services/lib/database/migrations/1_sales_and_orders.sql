CREATE TYPE seckill.status AS ENUM
  ('queued', 'unpaid', 'paid', 'cancelled', 'expired', 'refunded', 'rejected');

CREATE TABLE seckill.sales (
  id                 bigint PRIMARY KEY DEFAULT (random() * 2 ^ 62)::bigint,
  slug               text COLLATE "C" NOT NULL CONSTRAINT slug_taken UNIQUE
                       CHECK (slug ~ '^[a-z0-9][a-z0-9_-]{0,63}$'),
  title              text NOT NULL,
  description        text NOT NULL DEFAULT '',
  image_url          text,
  price_minor        bigint NOT NULL CHECK (price_minor BETWEEN 0 AND 1e12),
  list_price_minor   bigint,
  currency           text NOT NULL,
  stock              bigint NOT NULL,
  initial_stock      bigint,
  per_buyer_limit    bigint NOT NULL DEFAULT 1,
  opens_at           timestamptz NOT NULL DEFAULT date_trunc('second', now()),
  closes_at          timestamptz,
  pay_within_seconds bigint NOT NULL DEFAULT 900,
  paused             boolean NOT NULL DEFAULT false,
  -- A sale is closed, then archived once settled, then unlinked from Redis.
  closed             boolean NOT NULL DEFAULT false,
  closed_at          timestamptz,
  archived           boolean NOT NULL DEFAULT false,
  unlinked           boolean NOT NULL DEFAULT false,
  -- Units in orders of that status.
  unpaid             bigint NOT NULL DEFAULT 0,
  paid               bigint NOT NULL DEFAULT 0,
  -- The outbox: changes that the ledger must follow are numbered under this row's lock.
  last_change        bigint NOT NULL DEFAULT 0,
  delivered          bigint NOT NULL DEFAULT 0,
  version            bigint NOT NULL DEFAULT extract(epoch FROM now()) * 1e6,
  CONSTRAINT never_oversold CHECK (unpaid >= 0 AND paid >= 0 AND unpaid + paid <= stock)
);
-- With these, the writer's rounds never look at an idle sale.
CREATE INDEX sales_undelivered ON seckill.sales (id) WHERE delivered < last_change AND NOT archived;
CREATE INDEX sales_closing ON seckill.sales (closes_at) WHERE NOT closed;
CREATE INDEX sales_retiring ON seckill.sales (id) WHERE closed AND NOT unlinked;

-- How far each ledger's stream has been written. Its row lock makes one writer at a time.
CREATE TABLE seckill.cursors (
  sale       bigint PRIMARY KEY REFERENCES seckill.sales ON DELETE CASCADE,
  epoch      bigint NOT NULL DEFAULT 1,
  entry      text NOT NULL DEFAULT '0-0',
  link       bigint NOT NULL,
  written    bigint NOT NULL DEFAULT 0,
  units      bigint NOT NULL DEFAULT 0,
  stopped    text,
  recovering boolean NOT NULL DEFAULT false
);

-- No foreign key and only two indexes: each would be paid for by every order at the peak.
CREATE TABLE seckill.orders (
  sale              bigint NOT NULL,
  id                uuid NOT NULL,
  placed_at         timestamptz NOT NULL,
  pay_by            timestamptz,
  quantity          integer NOT NULL,
  status            seckill.status NOT NULL DEFAULT 'unpaid',
  buyer             text COLLATE "C" NOT NULL,
  payment_reference text,
  refund_reference  text,
  PRIMARY KEY (sale, id)
);
CREATE INDEX orders_expiring ON seckill.orders (pay_by, sale) WHERE status = 'unpaid';

-- The changes that return units. All others travel as the sale's current terms.
CREATE TABLE seckill.releases (
  sale       bigint NOT NULL,
  number     bigint NOT NULL,
  buyers     text[] NOT NULL,
  quantities integer[] NOT NULL,
  PRIMARY KEY (sale, number)
);

CREATE TABLE seckill.restocks (
  sale  bigint NOT NULL REFERENCES seckill.sales ON DELETE CASCADE,
  key   text NOT NULL,
  units bigint NOT NULL,
  PRIMARY KEY (sale, key)
);

-- Stream entries that are not orders, kept for a person to read.
CREATE TABLE seckill.set_aside (
  sale     bigint NOT NULL,
  entry    text NOT NULL,
  content  text NOT NULL,
  found_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (sale, entry)
);

CREATE VIEW seckill.order_details AS
SELECT o.sale AS sale_id, o.id, s.slug AS sale, o.buyer, o.quantity, o.status,
       o.quantity * s.price_minor AS total_minor, s.currency,
       o.placed_at, o.pay_by, o.payment_reference, o.refund_reference
FROM seckill.orders o JOIN seckill.sales s ON s.id = o.sale;

-- Stable, for a shop's own queries.
CREATE VIEW seckill.order_report AS
SELECT id, sale, buyer, quantity, status::text, total_minor, currency, placed_at
FROM seckill.order_details;
