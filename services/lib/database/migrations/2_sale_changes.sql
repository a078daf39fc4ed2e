-- These rules live in triggers so that an edit by hand in psql follows them too.

-- `bump` lets a listener keep the sum of all versions, and so notice a message that it missed.
CREATE FUNCTION seckill.announce(sale seckill.sales, bump bigint) RETURNS void LANGUAGE sql AS $$
  SELECT pg_notify('seckill_sales', json_build_object('id', sale.id, 'slug', sale.slug,
    'opens_at', sale.opens_at, 'archived', sale.archived, 'version', sale.version, 'bump', bump)::text)
$$;

CREATE FUNCTION seckill.sale_created() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO seckill.cursors (sale, link) VALUES (NEW.id, NEW.id);
  PERFORM seckill.announce(NEW, NEW.version);
  RETURN NULL;
END $$;

CREATE TRIGGER created AFTER INSERT ON seckill.sales
FOR EACH ROW EXECUTE FUNCTION seckill.sale_created();

CREATE FUNCTION seckill.sale_changed() RETURNS trigger LANGUAGE plpgsql AS $$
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

CREATE TRIGGER changed BEFORE UPDATE ON seckill.sales
FOR EACH ROW EXECUTE FUNCTION seckill.sale_changed();
