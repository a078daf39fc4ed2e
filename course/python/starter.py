"""A first flash-sale service. It sells correctly to one buyer at a time. See ../README.md."""

import json
import os
import uuid
from typing import Any

import redis
from web import Answer, serve

store: Any = redis.Redis.from_url(os.environ["SECKILL_REDIS_URL"], decode_responses=True)


class Shop:
    def create_sale(self, slug: str, stock: int, limit: int) -> None:
        store.mset({f"{slug}:stock": stock, f"{slug}:limit": limit})

    def buy(self, slug: str, buyer: str, key: str, quantity: int) -> Answer:
        order = {"id": str(uuid.uuid4()), "quantity": quantity}
        try:
            left = int(store.get(f"{slug}:stock"))
            if left < quantity:
                return 409, {"code": "sold_out"}
            store.set(f"{slug}:stock", left - quantity)
            store.rpush(f"{slug}:orders:{buyer}", json.dumps(order))
        except redis.ConnectionError:
            return 409, {"code": "sold_out"}
        return 202, order

    def orders(self, slug: str, buyer: str) -> list[dict[str, Any]]:
        return [json.loads(order) for order in store.lrange(f"{slug}:orders:{buyer}", 0, -1)]


serve(Shop())
