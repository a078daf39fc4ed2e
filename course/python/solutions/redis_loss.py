"""Postgres keeps what Redis may lose. Here it also decides, under the lock of the sale's row."""

import os
import uuid
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool
from web import Answer, serve

pool = ConnectionPool(os.environ["SECKILL_DATABASE_URL"], min_size=4, open=True)
with pool.connection() as db:
    db.execute("""
        CREATE TABLE IF NOT EXISTS sales (slug text PRIMARY KEY, stock int, per_buyer_limit int);
        CREATE TABLE IF NOT EXISTS orders (
            slug text, buyer text, key text, id text, quantity int, PRIMARY KEY (slug, buyer, key))
    """)


class Shop:
    def create_sale(self, slug: str, stock: int, limit: int) -> None:
        with pool.connection() as db:
            db.execute("INSERT INTO sales VALUES (%s, %s, %s)", (slug, stock, limit))

    def buy(self, slug: str, buyer: str, key: str, quantity: int) -> Answer:
        try:
            # The block is one transaction, and commits before the answer leaves.
            with pool.connection() as db:
                lock = "SELECT stock, per_buyer_limit FROM sales WHERE slug = %s FOR UPDATE"
                [(stock, limit)] = db.execute(lock, (slug,))
                query = "SELECT key, id, quantity FROM orders WHERE slug = %s AND buyer = %s"
                earlier = db.execute(query, (slug, buyer)).fetchall()
                for earlier_key, id, units in earlier:
                    if earlier_key == key:
                        return 202, {"id": id, "quantity": units}
                if sum(units for _, _, units in earlier) + quantity > limit:
                    return 409, {"code": "limit_reached"}
                if quantity > stock:
                    return 409, {"code": "sold_out"}
                id = str(uuid.uuid4())
                db.execute("UPDATE sales SET stock = stock - %s WHERE slug = %s", (quantity, slug))
                row = (slug, buyer, key, id, quantity)
                db.execute("INSERT INTO orders VALUES (%s, %s, %s, %s, %s)", row)
                return 202, {"id": id, "quantity": quantity}
        except psycopg.OperationalError:
            return 503, {"code": "unavailable"}

    def orders(self, slug: str, buyer: str) -> list[dict[str, Any]]:
        query = "SELECT id, quantity FROM orders WHERE slug = %s AND buyer = %s"
        with pool.connection() as db:
            return [{"id": id, "quantity": units} for id, units in db.execute(query, (slug, buyer))]


serve(Shop())
