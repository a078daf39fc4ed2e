SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA seckill;
CREATE TYPE seckill.status AS ENUM (
    'queued',
    'unpaid',
    'paid',
    'cancelled',
    'expired',
    'refunded',
    'rejected'
);
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE seckill.sales (
    id bigint DEFAULT ((random() * ((2)::double precision ^ (62)::double precision)))::bigint NOT NULL,
    slug text NOT NULL COLLATE pg_catalog."C",
    title text NOT NULL,
    description text DEFAULT ''::text NOT NULL,
    image_url text,
    price_minor bigint NOT NULL,
    list_price_minor bigint,
    currency text NOT NULL,
    stock bigint NOT NULL,
    initial_stock bigint,
    per_buyer_limit bigint DEFAULT 1 NOT NULL,
    opens_at timestamp with time zone DEFAULT date_trunc('second'::text, now()) NOT NULL,
    closes_at timestamp with time zone,
    pay_within_seconds bigint DEFAULT 900 NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    closed boolean DEFAULT false NOT NULL,
    closed_at timestamp with time zone,
    archived boolean DEFAULT false NOT NULL,
    unlinked boolean DEFAULT false NOT NULL,
    unpaid bigint DEFAULT 0 NOT NULL,
    paid bigint DEFAULT 0 NOT NULL,
    last_change bigint DEFAULT 0 NOT NULL,
    delivered bigint DEFAULT 0 NOT NULL,
    version bigint DEFAULT (EXTRACT(epoch FROM now()) * '1000000'::numeric) NOT NULL,
    CONSTRAINT never_oversold CHECK (((unpaid >= 0) AND (paid >= 0) AND ((unpaid + paid) <= stock))),
    CONSTRAINT sales_price_minor_check CHECK (((price_minor >= 0) AND ((price_minor)::numeric <= '1000000000000'::numeric))),
    CONSTRAINT sales_slug_check CHECK ((slug ~ '^[a-z0-9][a-z0-9_-]{0,63}$'::text))
);
CREATE FUNCTION seckill.announce(sale seckill.sales, bump bigint) RETURNS void
    LANGUAGE sql
    AS $$
  SELECT pg_notify('seckill_sales', json_build_object('id', sale.id, 'slug', sale.slug,
    'opens_at', sale.opens_at, 'archived', sale.archived, 'version', sale.version, 'bump', bump)::text)
$$;
CREATE FUNCTION seckill.orders_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
  IF EXISTS (SELECT FROM seckill.webhooks) THEN
    INSERT INTO seckill.deliveries (webhook, event, data)
    SELECT w.id,
      'order.' || CASE WHEN o.status <> 'unpaid' THEN o.status::text
                       WHEN TG_OP = 'INSERT' THEN 'created' ELSE 'extended' END,
      json_build_object('id', o.id, 'sale', s.slug, 'buyer', o.buyer, 'quantity', o.quantity,
        'total_minor', o.quantity * s.price_minor, 'currency', s.currency, 'status', o.status,
        'placed_at', o.placed_at, 'pay_by', o.pay_by,
        'payment_reference', o.payment_reference, 'refund_reference', o.refund_reference)
    FROM changed o JOIN seckill.sales s ON s.id = o.sale CROSS JOIN seckill.webhooks w;
  END IF;
  RETURN NULL;
END $$;
CREATE FUNCTION seckill.sale_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
  repriced boolean := (NEW.price_minor, NEW.currency, NEW.per_buyer_limit, NEW.opens_at)
    IS DISTINCT FROM (OLD.price_minor, OLD.currency, OLD.per_buyer_limit, OLD.opens_at);
  new_terms boolean := repriced OR (NEW.stock, NEW.closes_at, NEW.paused, NEW.closed)
    IS DISTINCT FROM (OLD.stock, OLD.closes_at, OLD.paused, OLD.closed);
BEGIN
  IF (NEW.id, NEW.slug) <> (OLD.id, OLD.slug) THEN
    RAISE 'A sale keeps its ID and its slug.';
  ELSIF repriced AND OLD.opens_at <= clock_timestamp() THEN
    RAISE 'Price, currency, buyer limit and opening time are fixed once the sale has opened.';
  ELSIF OLD.closed AND NOT NEW.closed THEN
    RAISE 'Closing a sale is final.';
  END IF;
  IF NEW.closed AND NOT OLD.closed THEN
    NEW.closed_at := now();
  END IF;
  IF new_terms OR (NEW.paid >= NEW.stock) <> (OLD.paid >= OLD.stock) THEN
    NEW.last_change := OLD.last_change + 1;
  END IF;
  IF new_terms
    OR (NEW.title, NEW.description, NEW.image_url, NEW.list_price_minor, NEW.pay_within_seconds, NEW.archived)
    IS DISTINCT FROM
       (OLD.title, OLD.description, OLD.image_url, OLD.list_price_minor, OLD.pay_within_seconds, OLD.archived)
  THEN
    NEW.version := greatest(OLD.version + 1, extract(epoch FROM clock_timestamp()) * 1e6);
    PERFORM seckill.announce(NEW, NEW.version - OLD.version);
  END IF;
  RETURN NEW;
END $$;
CREATE FUNCTION seckill.sale_created() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
  INSERT INTO seckill.cursors (sale, link) VALUES (NEW.id, NEW.id);
  PERFORM seckill.announce(NEW, NEW.version);
  RETURN NULL;
END $$;
CREATE TABLE seckill.cursors (
    sale bigint NOT NULL,
    epoch bigint DEFAULT 1 NOT NULL,
    entry text DEFAULT '0-0'::text NOT NULL,
    link bigint NOT NULL,
    written bigint DEFAULT 0 NOT NULL,
    units bigint DEFAULT 0 NOT NULL,
    stopped text,
    recovering boolean DEFAULT false NOT NULL
);
CREATE TABLE seckill.deliveries (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    webhook uuid NOT NULL,
    event text NOT NULL,
    happened_at timestamp with time zone DEFAULT now() NOT NULL,
    data json NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    next_attempt_at timestamp with time zone DEFAULT now(),
    last_error text
);
CREATE TABLE seckill.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE seckill.orders (
    sale bigint NOT NULL,
    id uuid NOT NULL,
    placed_at timestamp with time zone NOT NULL,
    pay_by timestamp with time zone,
    quantity integer NOT NULL,
    status seckill.status DEFAULT 'unpaid'::seckill.status NOT NULL,
    buyer text NOT NULL COLLATE pg_catalog."C",
    payment_reference text,
    refund_reference text
);
CREATE VIEW seckill.order_details AS
 SELECT o.sale AS sale_id,
    o.id,
    s.slug AS sale,
    o.buyer,
    o.quantity,
    o.status,
    (o.quantity * s.price_minor) AS total_minor,
    s.currency,
    o.placed_at,
    o.pay_by,
    o.payment_reference,
    o.refund_reference
   FROM (seckill.orders o
     JOIN seckill.sales s ON ((s.id = o.sale)));
CREATE VIEW seckill.order_report AS
 SELECT order_details.id,
    order_details.sale,
    order_details.buyer,
    order_details.quantity,
    (order_details.status)::text AS status,
    order_details.total_minor,
    order_details.currency,
    order_details.placed_at
   FROM seckill.order_details;
CREATE TABLE seckill.releases (
    sale bigint NOT NULL,
    number bigint NOT NULL,
    buyers text[] NOT NULL,
    quantities integer[] NOT NULL
);
CREATE TABLE seckill.restocks (
    sale bigint NOT NULL,
    key text NOT NULL,
    units bigint NOT NULL
);
CREATE TABLE seckill.set_aside (
    sale bigint NOT NULL,
    entry text NOT NULL,
    content text NOT NULL,
    found_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE seckill.webhooks (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    url text NOT NULL,
    secret text NOT NULL
);
INSERT INTO seckill.cursors VALUES (3299828426123281732, 1, '0-0', 3299828426123281732, 0, 0, NULL, false);
INSERT INTO seckill.cursors VALUES (4201190504538900681, 1, '1799171568834-0', 802993065499630516, 6, 6, NULL, false);
INSERT INTO seckill.cursors VALUES (5115430705379333605, 1, '1799171568981-0', 4212737307060104022, 1, 1, NULL, false);
INSERT INTO seckill.cursors VALUES (1967803307970725454, 1, '1799171568997-0', 224006209969304930, 1, 1, NULL, false);
INSERT INTO seckill.deliveries VALUES ('0a592e34-3509-423d-9232-b3e66551ff39', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.created', '2027-01-05 17:52:48.827208+00', '{"id" : "a5e74a2b-a7f9-8a82-84dd-5cdc93332616", "sale" : "live", "buyer" : "unpaid", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "unpaid", "placed_at" : "2027-01-05T17:52:48.826+00:00", "pay_by" : "2027-01-06T17:52:48.829729+00:00", "payment_reference" : null, "refund_reference" : null}', 2, '2027-01-05 17:52:55.973954+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('2626b034-8315-49d7-9764-e9990d88f2bb', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.created', '2027-01-05 17:52:48.890124+00', '{"id" : "6d17b83b-a6c5-846f-8f81-e493fd0cb8c5", "sale" : "live", "buyer" : "rejected", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "unpaid", "placed_at" : "2027-01-05T17:52:48.834+00:00", "pay_by" : "2027-01-06T17:52:48.89296+00:00", "payment_reference" : null, "refund_reference" : null}', 2, '2027-01-05 17:52:55.390697+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('9a92802a-7724-4863-bf08-94769fe565c1', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.created', '2027-01-05 17:52:48.890124+00', '{"id" : "70bdcdeb-82d2-8872-b010-3c804f7e3266", "sale" : "live", "buyer" : "refunded", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "unpaid", "placed_at" : "2027-01-05T17:52:48.832+00:00", "pay_by" : "2027-01-06T17:52:48.89296+00:00", "payment_reference" : null, "refund_reference" : null}', 2, '2027-01-05 17:52:56.35721+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('37994e14-4184-4ead-9791-7c3e1a7aab00', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.created', '2027-01-05 17:52:48.890124+00', '{"id" : "74aec683-312d-85ca-bd73-e6fe865a0e4b", "sale" : "live", "buyer" : "expired", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "unpaid", "placed_at" : "2027-01-05T17:52:48.833+00:00", "pay_by" : "2027-01-06T17:52:48.89296+00:00", "payment_reference" : null, "refund_reference" : null}', 2, '2027-01-05 17:52:56.652253+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('3bcac2ca-51fe-453c-b6b1-16b39d49e292', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.created', '2027-01-05 17:52:48.998228+00', '{"id" : "982fb317-4588-87f0-b631-df780324f28b", "sale" : "paused", "buyer" : "unpaid", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "unpaid", "placed_at" : "2027-01-05T17:52:48.997+00:00", "pay_by" : "2027-01-06T17:52:49.000141+00:00", "payment_reference" : null, "refund_reference" : null}', 1, '2027-01-05 17:52:50.820531+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('0a90afa6-434f-498f-aa27-96ac7a15ea02', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.paid', '2027-01-05 17:52:48.911212+00', '{"id" : "ad4f16c3-fcd4-8586-b41b-df3fd18afd05", "sale" : "live", "buyer" : "paid", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "paid", "placed_at" : "2027-01-05T17:52:48.83+00:00", "pay_by" : "2027-01-06T17:52:48.89296+00:00", "payment_reference" : "pay", "refund_reference" : null}', 1, '2027-01-05 17:52:51.217107+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('5e4fcfe3-87e1-4721-8aa2-bc06dcf141b6', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.refunded', '2027-01-05 17:52:48.934625+00', '{"id" : "70bdcdeb-82d2-8872-b010-3c804f7e3266", "sale" : "live", "buyer" : "refunded", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "refunded", "placed_at" : "2027-01-05T17:52:48.832+00:00", "pay_by" : "2027-01-06T17:52:48.89296+00:00", "payment_reference" : "pay", "refund_reference" : "refund"}', 1, '2027-01-05 17:52:51.265999+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('96897b03-b1ad-4279-bbeb-c354c5bd2241', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.cancelled', '2027-01-05 17:52:48.967174+00', '{"id" : "96a2273a-1f51-8579-b936-77da4bde4c26", "sale" : "live", "buyer" : "cancelled", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "cancelled", "placed_at" : "2027-01-05T17:52:48.831+00:00", "pay_by" : "2027-01-06T17:52:48.89296+00:00", "payment_reference" : null, "refund_reference" : null}', 1, '2027-01-05 17:52:51.1933+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('a6ce59e5-8b3d-4b33-aaa1-4d5c4b3d08db', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.paid', '2027-01-05 17:52:48.994931+00', '{"id" : "9f758067-1d68-8476-8ecf-5fda867c374d", "sale" : "archived", "buyer" : "Zoë 李雷", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "paid", "placed_at" : "2027-01-05T17:52:48.981+00:00", "pay_by" : "2027-01-06T17:52:48.985364+00:00", "payment_reference" : "p", "refund_reference" : null}', 1, '2027-01-05 17:52:50.810568+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('8d435808-b93a-4f70-88da-78128934dd5b', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.rejected', '2027-01-05 17:52:49.419835+00', '{"id" : "6d17b83b-a6c5-846f-8f81-e493fd0cb8c5", "sale" : "live", "buyer" : "rejected", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "rejected", "placed_at" : "2027-01-05T17:52:48.834+00:00", "pay_by" : null, "payment_reference" : null, "refund_reference" : null}', 1, '2027-01-05 17:52:50.933735+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('6e9de07b-5d21-4782-be92-dbfbe03fc5ff', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.extended', '2027-01-05 17:52:49.419835+00', '{"id" : "74aec683-312d-85ca-bd73-e6fe865a0e4b", "sale" : "live", "buyer" : "expired", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "unpaid", "placed_at" : "2027-01-05T17:52:48.833+00:00", "pay_by" : "2027-01-05T17:52:49.419835+00:00", "payment_reference" : null, "refund_reference" : null}', 1, '2027-01-05 17:52:51.068651+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('608ef0b8-5e51-4680-8a6e-0ec1283c743d', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.expired', '2027-01-05 17:52:49.594272+00', '{"id" : "74aec683-312d-85ca-bd73-e6fe865a0e4b", "sale" : "live", "buyer" : "expired", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "expired", "placed_at" : "2027-01-05T17:52:48.833+00:00", "pay_by" : "2027-01-05T17:52:49.419835+00:00", "payment_reference" : null, "refund_reference" : null}', 1, '2027-01-05 17:52:51.336633+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('e7843a48-5f1f-4fc1-b195-f3cb484ccd43', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.created', '2027-01-05 17:52:48.890124+00', '{"id" : "ad4f16c3-fcd4-8586-b41b-df3fd18afd05", "sale" : "live", "buyer" : "paid", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "unpaid", "placed_at" : "2027-01-05T17:52:48.83+00:00", "pay_by" : "2027-01-06T17:52:48.89296+00:00", "payment_reference" : null, "refund_reference" : null}', 2, '2027-01-05 17:52:54.600218+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('dfe78c86-c3ed-4bc3-96c4-a41a235c5be2', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.cancelled', '2027-01-05 17:52:48.978304+00', '{"id" : "6d17b83b-a6c5-846f-8f81-e493fd0cb8c5", "sale" : "live", "buyer" : "rejected", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "cancelled", "placed_at" : "2027-01-05T17:52:48.834+00:00", "pay_by" : "2027-01-06T17:52:48.89296+00:00", "payment_reference" : null, "refund_reference" : null}', 2, '2027-01-05 17:52:55.528235+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('e738fbbe-76cb-451e-95a9-2cad8c123afa', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.paid', '2027-01-05 17:52:48.924969+00', '{"id" : "70bdcdeb-82d2-8872-b010-3c804f7e3266", "sale" : "live", "buyer" : "refunded", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "paid", "placed_at" : "2027-01-05T17:52:48.832+00:00", "pay_by" : "2027-01-06T17:52:48.89296+00:00", "payment_reference" : "pay", "refund_reference" : null}', 2, '2027-01-05 17:52:54.009658+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('5a29c7b8-15b2-4bf5-814e-e5973d17d221', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.created', '2027-01-05 17:52:48.98369+00', '{"id" : "9f758067-1d68-8476-8ecf-5fda867c374d", "sale" : "archived", "buyer" : "Zoë 李雷", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "unpaid", "placed_at" : "2027-01-05T17:52:48.981+00:00", "pay_by" : "2027-01-06T17:52:48.985364+00:00", "payment_reference" : null, "refund_reference" : null}', 2, '2027-01-05 17:52:56.198978+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.deliveries VALUES ('d55965ea-22f3-46d8-bdfe-73309100facb', '59895e0b-1098-4de2-8208-ffeeb845c132', 'order.created', '2027-01-05 17:52:48.890124+00', '{"id" : "96a2273a-1f51-8579-b936-77da4bde4c26", "sale" : "live", "buyer" : "cancelled", "quantity" : 1, "total_minor" : 1999, "currency" : "USD", "status" : "unpaid", "placed_at" : "2027-01-05T17:52:48.831+00:00", "pay_by" : "2027-01-06T17:52:48.89296+00:00", "payment_reference" : null, "refund_reference" : null}', 2, '2027-01-05 17:52:55.521519+00', 'error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)');
INSERT INTO seckill.migrations VALUES (1, 'sales and orders', '2027-01-05 17:52:48.68729+00', true, '\xa65973f0d274d25dc8410a0f7d879741d41780043a0bd0fb9a300cd2a642828cd963847375fc480a3ea7c7e300cf2b94', 19311903);
INSERT INTO seckill.migrations VALUES (2, 'sale changes', '2027-01-05 17:52:48.707231+00', true, '\x858077e9bfa2d0aed3e10b4d3288b112249b8ab02fa23f959c86f034b0cb79ecd3af7a4db871d87aa0d1caa247c45977', 3002426);
INSERT INTO seckill.migrations VALUES (3, 'webhooks', '2027-01-05 17:52:48.71049+00', true, '\x50400c0f97083c04f946ef430f10ead28789d1791583452e401f733da5336bda5a43b6f726f2bf0cff7bcac7d8cba46c', 6324322);
INSERT INTO seckill.orders VALUES (4201190504538900681, 'a5e74a2b-a7f9-8a82-84dd-5cdc93332616', '2027-01-05 17:52:48.826+00', '2027-01-06 17:52:48.829729+00', 1, 'unpaid', 'unpaid', NULL, NULL);
INSERT INTO seckill.orders VALUES (4201190504538900681, 'ad4f16c3-fcd4-8586-b41b-df3fd18afd05', '2027-01-05 17:52:48.83+00', '2027-01-06 17:52:48.89296+00', 1, 'paid', 'paid', 'pay', NULL);
INSERT INTO seckill.orders VALUES (4201190504538900681, '70bdcdeb-82d2-8872-b010-3c804f7e3266', '2027-01-05 17:52:48.832+00', '2027-01-06 17:52:48.89296+00', 1, 'refunded', 'refunded', 'pay', 'refund');
INSERT INTO seckill.orders VALUES (4201190504538900681, '96a2273a-1f51-8579-b936-77da4bde4c26', '2027-01-05 17:52:48.831+00', '2027-01-06 17:52:48.89296+00', 1, 'cancelled', 'cancelled', NULL, NULL);
INSERT INTO seckill.orders VALUES (5115430705379333605, '9f758067-1d68-8476-8ecf-5fda867c374d', '2027-01-05 17:52:48.981+00', '2027-01-06 17:52:48.985364+00', 1, 'paid', 'Zoë 李雷', 'p', NULL);
INSERT INTO seckill.orders VALUES (1967803307970725454, '982fb317-4588-87f0-b631-df780324f28b', '2027-01-05 17:52:48.997+00', '2027-01-06 17:52:49.000141+00', 1, 'unpaid', 'unpaid', NULL, NULL);
INSERT INTO seckill.orders VALUES (4201190504538900681, '6d17b83b-a6c5-846f-8f81-e493fd0cb8c5', '2027-01-05 17:52:48.834+00', NULL, 1, 'rejected', 'rejected', NULL, NULL);
INSERT INTO seckill.orders VALUES (4201190504538900681, '74aec683-312d-85ca-bd73-e6fe865a0e4b', '2027-01-05 17:52:48.833+00', '2027-01-05 17:52:49.419835+00', 1, 'expired', 'expired', NULL, NULL);
INSERT INTO seckill.restocks VALUES (4201190504538900681, 'old-key', 5);
INSERT INTO seckill.sales VALUES (3299828426123281732, 'demo', 'The Mystery Box, first edition', 'One thousand numbered boxes, and no two alike inside. When they are gone, they are gone.', NULL, 1999, 4900, 'USD', 1000, 1000, 1, '2027-01-05 17:52:48+00', NULL, 900, false, false, NULL, false, false, 0, 0, 0, 0, 1799171568730971);
INSERT INTO seckill.sales VALUES (1967803307970725454, 'paused', 'paused', '', NULL, 1999, NULL, 'USD', 5, 5, 1, '2027-01-05 17:52:48+00', NULL, 86400, true, false, NULL, false, false, 1, 0, 1, 1, 1799171569000530);
INSERT INTO seckill.sales VALUES (5115430705379333605, 'archived', 'archived', '', NULL, 1999, NULL, 'USD', 5, 5, 1, '2027-01-05 17:52:48+00', NULL, 86400, false, true, '2027-01-05 17:52:49.00721+00', true, true, 0, 1, 1, 1, 1799171569395814);
INSERT INTO seckill.sales VALUES (4201190504538900681, 'live', 'live', '', NULL, 1999, NULL, 'USD', 25, 20, 1, '2027-01-05 17:52:48+00', NULL, 86400, false, false, NULL, false, false, 1, 1, 5, 5, 1799171568819412);
INSERT INTO seckill.webhooks VALUES ('59895e0b-1098-4de2-8208-ffeeb845c132', 'http://127.0.0.1:1/down', 'whsec_67DjDsl9R16PGdHxBjAvFNuDiYZU1kZbqnfiovPyDT0=');
ALTER TABLE ONLY seckill.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (sale);
ALTER TABLE ONLY seckill.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY seckill.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY seckill.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (sale, id);
ALTER TABLE ONLY seckill.releases
    ADD CONSTRAINT releases_pkey PRIMARY KEY (sale, number);
ALTER TABLE ONLY seckill.restocks
    ADD CONSTRAINT restocks_pkey PRIMARY KEY (sale, key);
ALTER TABLE ONLY seckill.sales
    ADD CONSTRAINT sales_pkey PRIMARY KEY (id);
ALTER TABLE ONLY seckill.set_aside
    ADD CONSTRAINT set_aside_pkey PRIMARY KEY (sale, entry);
ALTER TABLE ONLY seckill.sales
    ADD CONSTRAINT slug_taken UNIQUE (slug);
ALTER TABLE ONLY seckill.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY seckill.webhooks
    ADD CONSTRAINT webhooks_url_key UNIQUE (url);
CREATE INDEX deliveries_due ON seckill.deliveries USING btree (webhook, next_attempt_at);
CREATE INDEX orders_expiring ON seckill.orders USING btree (pay_by, sale) WHERE (status = 'unpaid'::seckill.status);
CREATE INDEX sales_closing ON seckill.sales USING btree (closes_at) WHERE (NOT closed);
CREATE INDEX sales_retiring ON seckill.sales USING btree (id) WHERE (closed AND (NOT unlinked));
CREATE INDEX sales_undelivered ON seckill.sales USING btree (id) WHERE ((delivered < last_change) AND (NOT archived));
CREATE TRIGGER changed AFTER UPDATE ON seckill.orders REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION seckill.orders_changed();
CREATE TRIGGER changed BEFORE UPDATE ON seckill.sales FOR EACH ROW EXECUTE FUNCTION seckill.sale_changed();
CREATE TRIGGER created AFTER INSERT ON seckill.orders REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION seckill.orders_changed();
CREATE TRIGGER created AFTER INSERT ON seckill.sales FOR EACH ROW EXECUTE FUNCTION seckill.sale_created();
ALTER TABLE ONLY seckill.cursors
    ADD CONSTRAINT cursors_sale_fkey FOREIGN KEY (sale) REFERENCES seckill.sales(id) ON DELETE CASCADE;
ALTER TABLE ONLY seckill.restocks
    ADD CONSTRAINT restocks_sale_fkey FOREIGN KEY (sale) REFERENCES seckill.sales(id) ON DELETE CASCADE;
