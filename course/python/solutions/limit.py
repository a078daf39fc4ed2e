"""The buyer's units are counted in the same step as the stock."""

import json
import os
import uuid
from typing import Any

import redis
from web import Answer, serve

store: Any = redis.Redis.from_url(os.environ["SECKILL_REDIS_URL"], decode_responses=True)

TAKE = """
local stock, limit, held = unpack(KEYS)
local buyer, quantity = ARGV[1], tonumber(ARGV[2])
local units = tonumber(redis.call('HGET', held, buyer) or 0)
if units + quantity > tonumber(redis.call('GET', limit)) then return 'limit_reached' end
if tonumber(redis.call('GET', stock)) < quantity then return 'sold_out' end
redis.call('DECRBY', stock, quantity)
redis.call('HINCRBY', held, buyer, quantity)
return 'ok'
"""


class Shop:
    def create_sale(self, slug: str, stock: int, limit: int) -> None:
        store.mset({f"{slug}:stock": stock, f"{slug}:limit": limit})

    def buy(self, slug: str, buyer: str, key: str, quantity: int) -> Answer:
        order = {"id": str(uuid.uuid4()), "quantity": quantity}
        keys = [f"{slug}:{name}" for name in ("stock", "limit", "held")]
        try:
            outcome = store.eval(TAKE, len(keys), *keys, buyer, quantity)
            if outcome != "ok":
                return 409, {"code": outcome}
            store.rpush(f"{slug}:orders:{buyer}", json.dumps(order))
        except redis.ConnectionError:
            return 409, {"code": "sold_out"}
        return 202, order

    def orders(self, slug: str, buyer: str) -> list[dict[str, Any]]:
        return [json.loads(order) for order in store.lrange(f"{slug}:orders:{buyer}", 0, -1)]


serve(Shop())
