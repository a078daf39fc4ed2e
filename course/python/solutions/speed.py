"""One lock and one commit serve a whole batch: everyone who came during the batch before."""

import os
import threading
import uuid
from collections import defaultdict
from concurrent.futures import Future
from queue import Queue
from typing import Any, NamedTuple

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


class Purchase(NamedTuple):
    slug: str
    buyer: str
    key: str
    quantity: int
    answer: Future[Answer]


waiting: Queue[Purchase] = Queue()


def judge(slug: str, batch: list[Purchase]) -> list[Answer]:
    with pool.connection() as db:
        lock = "SELECT stock, per_buyer_limit FROM sales WHERE slug = %s FOR UPDATE"
        if not (sale := db.execute(lock, (slug,)).fetchone()):
            return [(404, {"code": "not_found"})] * len(batch)
        stock, limit = sale
        orders: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
        query = "SELECT buyer, key, id, quantity FROM orders WHERE slug = %s AND buyer = ANY (%s)"
        for buyer, key, id, quantity in db.execute(query, (slug, [one.buyer for one in batch])):
            orders[buyer][key] = {"id": id, "quantity": quantity}

        answers: list[Answer] = []
        rows = []
        for _, buyer, key, quantity, _ in batch:
            if key in orders[buyer]:
                answers.append((202, orders[buyer][key]))
            elif sum(order["quantity"] for order in orders[buyer].values()) + quantity > limit:
                answers.append((409, {"code": "limit_reached"}))
            elif quantity > stock:
                answers.append((409, {"code": "sold_out"}))
            else:
                stock -= quantity
                orders[buyer][key] = {"id": str(uuid.uuid4()), "quantity": quantity}
                rows.append((slug, buyer, key, orders[buyer][key]["id"], quantity))
                answers.append((202, orders[buyer][key]))
        db.cursor().executemany("INSERT INTO orders VALUES (%s, %s, %s, %s, %s)", rows)
        db.execute("UPDATE sales SET stock = %s WHERE slug = %s", (stock, slug))
        return answers


def keep_judging() -> None:
    while True:
        arrived = [waiting.get()]
        arrived += [waiting.get() for _ in range(waiting.qsize())]
        for slug in {purchase.slug for purchase in arrived}:
            batch = [purchase for purchase in arrived if purchase.slug == slug]
            try:
                answers = judge(slug, batch)
            except psycopg.OperationalError:
                answers = [(503, {"code": "unavailable"})] * len(batch)
            for purchase, answer in zip(batch, answers):
                purchase.answer.set_result(answer)


class Shop:
    def create_sale(self, slug: str, stock: int, limit: int) -> None:
        with pool.connection() as db:
            db.execute("INSERT INTO sales VALUES (%s, %s, %s)", (slug, stock, limit))

    def buy(self, slug: str, buyer: str, key: str, quantity: int) -> Answer:
        purchase = Purchase(slug, buyer, key, quantity, Future())
        waiting.put(purchase)
        return purchase.answer.result()

    def orders(self, slug: str, buyer: str) -> list[dict[str, Any]]:
        query = "SELECT id, quantity FROM orders WHERE slug = %s AND buyer = %s"
        with pool.connection() as db:
            return [{"id": id, "quantity": units} for id, units in db.execute(query, (slug, buyer))]


threading.Thread(target=keep_judging).start()
serve(Shop())
