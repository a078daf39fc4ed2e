CREATE TABLE seckill.webhooks (
  id     uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  url    text NOT NULL UNIQUE,
  secret text NOT NULL
);

-- The webhooks' outbox. A row goes when its receiver has answered 2xx. It has no foreign key,
-- so that removing a webhook can never fail the transaction of an order.
CREATE TABLE seckill.deliveries (
  id              uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  webhook         uuid NOT NULL,
  event           text NOT NULL,
  happened_at     timestamptz NOT NULL DEFAULT now(),
  data            json NOT NULL,
  attempts        integer NOT NULL DEFAULT 0,
  -- Null once the sender has given up.
  next_attempt_at timestamptz DEFAULT now(),
  last_error      text
);
CREATE INDEX deliveries_due ON seckill.deliveries (webhook, next_attempt_at);

-- Every write to an order is an event, recorded by the transaction that made it.
CREATE FUNCTION seckill.orders_changed() RETURNS trigger LANGUAGE plpgsql AS $$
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

CREATE TRIGGER created AFTER INSERT ON seckill.orders REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION seckill.orders_changed();
CREATE TRIGGER changed AFTER UPDATE ON seckill.orders REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION seckill.orders_changed();
