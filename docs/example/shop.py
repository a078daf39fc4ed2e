"""A shop's side of seckill: login, checkout, a product page with the buy box, and a webhook.

It reads SECKILL_URL, SECKILL_ADMIN_URL, CHECKOUT_TOKEN, SECKILL_JWT_SECRET and
WEBHOOK_SECRET, listens on the port given as its argument, and prints each step. The signed-in
customer and the payment provider are pretended.
"""

import html
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

import jwt
import requests
from standardwebhooks import Webhook, WebhookVerificationError

STOREFRONT = os.environ["SECKILL_URL"]
SHOP = f"http://127.0.0.1:{sys.argv[1]}"
CUSTOMER = "customer-1"  # In a real shop, from the session.


def admin(method: str, path: str, body: dict[str, str] | None = None) -> requests.Response:
    """Every admin call is safe to repeat, so an unknown outcome is simply retried."""
    url = f"{os.environ['SECKILL_ADMIN_URL']}/admin{path}"
    headers = {"Authorization": f"Bearer {os.environ['CHECKOUT_TOKEN']}"}
    for _ in range(30):
        try:
            answer = requests.request(method, url, json=body, headers=headers, timeout=10)
            if answer.status_code != 503:
                return answer
        except requests.RequestException:
            pass
        time.sleep(1)
    raise TimeoutError("seckill does not answer; keep the authorisation, and try again later")


def own_page(return_to: str) -> str:
    """A token must never be sent on to an address that a stranger chose."""
    is_own = return_to.startswith((f"{STOREFRONT}/", f"{SHOP}/"))
    return return_to if is_own else f"{STOREFRONT}/"


def log_in() -> str:
    claims = {"sub": CUSTOMER, "exp": int(time.time()) + 24 * 3600}
    return jwt.encode(claims, os.environ["SECKILL_JWT_SECRET"], "HS256")


def product_page(sale: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<title>Our shop</title>
<script async src="{STOREFRONT}/buy-box.js"></script>
<main style="max-width: 30rem; margin: auto; font-family: serif">
  <h1>A product of our shop</h1>
  <seckill-buy-box sale="{html.escape(sale)}">Loading the sale…</seckill-buy-box>
</main>"""


def check_out(sale: str, order_id: str) -> None:
    path = f"/sales/{quote(sale, safe='')}/orders/{quote(order_id, safe='')}"
    # The total comes from seckill, never from the browser.
    order = admin("GET", path).json()
    if order.get("buyer") == CUSTOMER and order["status"] == "unpaid":
        reference = f"payment-{order['id']}"
        if order.get("rehearsal"):
            admin("POST", f"{path}/pay", {"reference": "rehearsal"})
            return
        print("authorise", order["total_minor"], order["currency"], flush=True)
        paid = admin("POST", f"{path}/pay", {"reference": reference}).ok
        print("capture" if paid else "void", reference, flush=True)


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        page = own_page(query.get("return_to", ""))
        if url.path == "/login":
            self.answer(303, f"{page}#token={log_in()}")
        elif url.path == "/checkout":
            check_out(query.get("sale", ""), query.get("order", ""))
            self.answer(303, page)
        elif url.path.startswith("/products/"):
            self.answer(200)
            self.wfile.write(product_page(url.path.removeprefix("/products/")).encode())
        else:
            self.answer(404)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            event = Webhook(os.environ["WEBHOOK_SECRET"]).verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.answer(401)
            return
        print(f"verified {event['type']} {event['data']['id']}", flush=True)
        self.answer(204)

    def answer(self, status: int, location: str | None = None) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        if location:
            self.send_header("Location", quote(location, safe=":/?#=&%"))
        self.end_headers()


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Shop).serve_forever()
