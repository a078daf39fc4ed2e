"""Redis runs a script as one step, so nobody comes between the check and the write."""

import json
import os
import uuid
from typing import Any

import redis
from web import Answer, serve

store: Any = redis.Redis.from_url(os.environ["SECKILL_REDIS_URL"], decode_responses=True)

TAKE = """
local stock, quantity = KEYS[1], tonumber(ARGV[1])
if tonumber(redis.call('GET', stock)) < quantity then return 'sold_out' end
redis.call('DECRBY', stock, quantity)
return 'ok'
"""


class Shop:
    def create_sale(self, slug: str, stock: int, limit: int) -> None:
        store.mset({f"{slug}:stock": stock, f"{slug}:limit": limit})

    def buy(self, slug: str, buyer: str, key: str, quantity: int) -> Answer:
        order = {"id": str(uuid.uuid4()), "quantity": quantity}
        try:
            outcome = store.eval(TAKE, 1, f"{slug}:stock", quantity)
            if outcome != "ok":
                return 409, {"code": outcome}
            store.rpush(f"{slug}:orders:{buyer}", json.dumps(order))
        except redis.ConnectionError:
            return 409, {"code": "sold_out"}
        return 202, order

    def orders(self, slug: str, buyer: str) -> list[dict[str, Any]]:
        return [json.loads(order) for order in store.lrange(f"{slug}:orders:{buyer}", 0, -1)]


serve(Shop())
