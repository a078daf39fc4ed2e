-- Apart, because a new value can't be used in the transaction that adds it.
ALTER TYPE seckill.status ADD VALUE 'waiting';
ALTER TYPE seckill.status ADD VALUE 'lost';
