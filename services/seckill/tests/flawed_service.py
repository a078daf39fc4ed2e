"""A service that is unlike the course's, for testing the checker: flawed_service.py STORE BUG HABIT...

It keeps its data in a SQLite file or in Postgres. BUG is the stage that it must fail, or "none".
Its habits are no bugs: "slow", "closes" each connection, and is "busy" for a while.
"""

import json
import os
import random
import sqlite3
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import psycopg
import redis

STORE, BUG, *HABITS = sys.argv[1:]
STARTED = time.time()
FILE = f"{tempfile.gettempdir()}/flawed-{os.environ['SECKILL_ADMIN_TOKEN']}.db"
cache = redis.Redis.from_url(os.environ["SECKILL_REDIS_URL"])


class Database:
    def __enter__(self):
        if STORE == "sqlite":
            self.connection = sqlite3.connect(FILE, timeout=20, isolation_level=None)
        else:
            self.connection = psycopg.connect(os.environ["SECKILL_DATABASE_URL"], autocommit=True)
        return self

    def __exit__(self, *_):
        self.connection.close()

    def run(self, sql, *values):
        cursor = self.connection.execute(
            sql if STORE == "sqlite" else sql.replace("?", "%s"), values
        )
        return cursor.fetchall() if cursor.description else []

    def lock(self):
        self.run("BEGIN IMMEDIATE" if STORE == "sqlite" else "BEGIN; LOCK sales IN EXCLUSIVE MODE")


def buy(db, slug, buyer, key, quantity):
    def read():
        [(stock, limit)] = db.run("SELECT stock, most FROM sales WHERE slug = ?", slug)
        return (
            stock,
            limit,
            db.run("SELECT key, id, n FROM orders WHERE slug = ? AND buyer = ?", slug, buyer),
        )

    stale = read()
    if "slow" in HABITS:
        time.sleep(0.03)
    db.lock()
    # Each of these three bugs decides one thing by what it read before it had the lock.
    fresh = read()
    stock, limit, _ = stale if BUG == "oversell" else fresh
    for earlier_key, id, units in (stale if BUG == "retries" else fresh)[2]:
        if earlier_key == key:
            return 202, {"id": id, "quantity": units}
    if sum(units for *_, units in (stale if BUG == "limit" else fresh)[2]) + quantity > limit:
        return 409, {"code": "limit_reached"}
    if BUG == "redis-loss" and cache.set(slug, 1, nx=True):
        # A sale that Redis does not know is taken for a new one.
        stock += sum(n for (n,) in db.run("SELECT n FROM orders WHERE slug = ?", slug))
        db.run("UPDATE sales SET stock = ? WHERE slug = ?", stock, slug)
    if quantity > stock:
        return 409, {"code": "sold_out"}
    id = random.getrandbits(30)
    db.run(
        "UPDATE sales SET stock = stock - ? WHERE slug = ?", 0 if BUG == "sells" else quantity, slug
    )
    row = (slug, buyer, key, id, quantity, int(BUG != "crash"))
    db.run("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", *row)
    db.run("COMMIT")
    if BUG == "crash":
        # The order is listed in the background. Until then, only its key is stored.
        threading.Timer(0.3, publish, (slug, id)).start()
    if BUG == "lost-reply":
        cache.incr("orders")
    return 202, {"id": id, "quantity": quantity}


def publish(slug, id):
    with Database() as db:
        db.run("UPDATE orders SET listed = 1 WHERE slug = ? AND id = ?", slug, id)


class Routes(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.0" if "closes" in HABITS else "HTTP/1.1"

    def route(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.path == "/readyz":
            return 200, {}
        if "busy" in HABITS and (time.time() - STARTED < 1 or random.random() < 0.1):
            return 503, {}
        with Database() as db:
            if self.path == "/admin/sales":
                db.run(
                    "INSERT INTO sales VALUES (?, ?, ?)",
                    body["slug"],
                    body["stock"],
                    body["per_buyer_limit"],
                )
                return 201, {}
            slug, token = self.path.split("/")[3], self.headers["Authorization"].split()[1]
            buyer = jwt.decode(token, os.environ["SECKILL_JWT_SECRET"], ["HS256"])["sub"]
            if self.command == "POST":
                return buy(db, slug, buyer, self.headers["Idempotency-Key"], body["quantity"])
            rows = db.run(
                "SELECT id, n FROM orders WHERE slug = ? AND buyer = ? AND listed = 1", slug, buyer
            )
            return 200, {"items": [{"id": id, "quantity": units} for id, units in rows]}

    def answer(self):
        try:
            status, body = self.route()
        except (psycopg.OperationalError, redis.RedisError):
            status, body = (409, {"code": "sold_out"}) if BUG == "lost-reply" else (503, {})
        text = json.dumps(body).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = answer


with Database() as db:
    if STORE == "sqlite":
        db.run("PRAGMA journal_mode = WAL")
    db.run("CREATE TABLE IF NOT EXISTS sales (slug text PRIMARY KEY, stock int, most int)")
    db.run(
        "CREATE TABLE IF NOT EXISTS orders (slug text, buyer text, key text, id int, n int, listed int)"
    )
for variable in ("SECKILL_ADMIN_LISTEN", "SECKILL_LISTEN"):
    host, port = os.environ[variable].rsplit(":", 1)
    threading.Thread(target=ThreadingHTTPServer((host, int(port)), Routes).serve_forever).start()
