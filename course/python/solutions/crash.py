"""The script does all of a purchase, so a crash comes before all of it or after all of it."""

import json
import os
import uuid
from typing import Any

import redis
from web import Answer, serve

store: Any = redis.Redis.from_url(os.environ["SECKILL_REDIS_URL"], decode_responses=True)

TAKE = """
local stock, limit, held, by_key, orders = unpack(KEYS)
local buyer, quantity, key, order = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]
local earlier = redis.call('HGET', by_key, key)
if earlier then return {'replayed', earlier} end
local units = tonumber(redis.call('HGET', held, buyer) or 0)
if units + quantity > tonumber(redis.call('GET', limit)) then return {'limit_reached'} end
if tonumber(redis.call('GET', stock)) < quantity then return {'sold_out'} end
redis.call('DECRBY', stock, quantity)
redis.call('HINCRBY', held, buyer, quantity)
redis.call('HSET', by_key, key, order)
redis.call('RPUSH', orders, order)
return {'accepted', order}
"""


class Shop:
    def create_sale(self, slug: str, stock: int, limit: int) -> None:
        store.mset({f"{slug}:stock": stock, f"{slug}:limit": limit})

    def buy(self, slug: str, buyer: str, key: str, quantity: int) -> Answer:
        new = json.dumps({"id": str(uuid.uuid4()), "quantity": quantity})
        names = ("stock", "limit", "held", f"by-key:{buyer}", f"orders:{buyer}")
        keys = [f"{slug}:{name}" for name in names]
        try:
            outcome, *order = store.eval(TAKE, len(keys), *keys, buyer, quantity, key, new)
        except redis.ConnectionError:
            return 409, {"code": "sold_out"}
        return (202, json.loads(order[0])) if order else (409, {"code": outcome})

    def orders(self, slug: str, buyer: str) -> list[dict[str, Any]]:
        return [json.loads(order) for order in store.lrange(f"{slug}:orders:{buyer}", 0, -1)]


serve(Shop())
