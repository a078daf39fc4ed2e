-- The shop's own look and language.

ALTER TABLE seckill.sales
  -- The descriptions that exist were written as plain text, and stay so.
  ADD markdown  boolean NOT NULL DEFAULT false,
  ADD language  text,
  ADD image_alt text,
  ADD images    jsonb NOT NULL DEFAULT '[]';
ALTER TABLE seckill.sales ALTER markdown SET DEFAULT true;

DROP VIEW seckill.sale_details;
CREATE VIEW seckill.sale_details AS
SELECT *, seckill.variants_of(id) AS variants, seckill.draw_of(id, draw_at) AS draw FROM seckill.sales;

-- One row. Every instance keeps a copy, and reads it again when the version changes.
CREATE TABLE seckill.settings (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  shop     jsonb NOT NULL DEFAULT '{}',
  version  bigint NOT NULL DEFAULT 0
);
INSERT INTO seckill.settings DEFAULT VALUES;

CREATE FUNCTION seckill.settings_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.version := greatest(OLD.version + 1, extract(epoch FROM clock_timestamp()) * 1e6);
  PERFORM pg_notify('seckill_sales', 'settings');
  RETURN NEW;
END $$;

CREATE TRIGGER changed BEFORE UPDATE ON seckill.settings
FOR EACH ROW EXECUTE FUNCTION seckill.settings_changed();
