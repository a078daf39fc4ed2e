"""The HTTP side of a flash-sale service, which is the same at every stage of the course."""

import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Protocol

import jwt

# A status, and a body to send as JSON.
Answer = tuple[int, dict[str, Any]]


class Shop(Protocol):
    def create_sale(self, slug: str, stock: int, limit: int) -> None: ...
    def buy(self, slug: str, buyer: str, key: str, quantity: int) -> Answer: ...
    def orders(self, slug: str, buyer: str) -> list[dict[str, Any]]: ...


def serve(shop: Shop) -> None:
    """Each request has a thread of its own, so the shop's methods run side by side."""

    class Routes(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def route(self) -> Answer:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            if self.path == "/readyz":
                return 200, {}
            if self.path == "/admin/sales" and token == os.environ["SECKILL_ADMIN_TOKEN"]:
                shop.create_sale(body["slug"], body["stock"], body["per_buyer_limit"])
                return 201, {}
            if not (match := re.fullmatch(r"/api/sales/([\w-]+)/orders", self.path)):
                return 404, {"code": "not_found"}
            buyer = jwt.decode(token, os.environ["SECKILL_JWT_SECRET"], ["HS256"])["sub"]
            if self.command == "GET":
                return 200, {"items": shop.orders(match[1], buyer)}
            return shop.buy(match[1], buyer, self.headers["Idempotency-Key"], body["quantity"])

        def answer(self) -> None:
            status, body = self.route()
            text = json.dumps(body).encode()
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        do_GET = do_POST = answer

    ThreadingHTTPServer.request_queue_size = 128
    for variable in ("SECKILL_ADMIN_LISTEN", "SECKILL_LISTEN"):
        host, port = os.environ[variable].rsplit(":", 1)
        threading.Thread(
            target=ThreadingHTTPServer((host, int(port)), Routes).serve_forever
        ).start()
