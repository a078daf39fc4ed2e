"""A shop's side of seckill: login, checkout and a webhook.

It reads SECKILL_URL, SECKILL_ADMIN_URL, SECKILL_ADMIN_TOKEN, SECKILL_JWT_SECRET and
WEBHOOK_SECRET, listens on the port given as its argument, and prints each step. The signed-in
customer and the payment provider are pretended.
"""

import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

import jwt
import requests
from standardwebhooks import Webhook, WebhookVerificationError

STOREFRONT = os.environ["SECKILL_URL"]
CUSTOMER = "customer-1"  # In a real shop, from the session.


def admin(method: str, path: str, body: dict[str, str] | None = None) -> requests.Response:
    """Every admin call is safe to repeat, so an unknown outcome is simply retried."""
    url = f"{os.environ['SECKILL_ADMIN_URL']}/admin{path}"
    headers = {"Authorization": f"Bearer {os.environ['SECKILL_ADMIN_TOKEN']}"}
    for _ in range(30):
        try:
            answer = requests.request(method, url, json=body, headers=headers, timeout=10)
            if answer.status_code != 503:
                return answer
        except requests.RequestException:
            pass
        time.sleep(1)
    raise TimeoutError("seckill does not answer; keep the authorisation, and try again later")


def log_in(return_to: str) -> str:
    claims = {"sub": CUSTOMER, "exp": int(time.time()) + 3600}
    token = jwt.encode(claims, os.environ["SECKILL_JWT_SECRET"], "HS256")
    # A token must never be sent on to an address that a stranger chose.
    page = return_to if return_to.startswith(f"{STOREFRONT}/") else f"{STOREFRONT}/"
    return f"{page}#token={token}"


def check_out(sale: str, order_id: str) -> str:
    page = f"/sales/{quote(sale, safe='')}"
    path = f"{page}/orders/{quote(order_id, safe='')}"
    # The total comes from seckill, never from the browser.
    order = admin("GET", path).json()
    if order.get("buyer") == CUSTOMER and order["status"] == "unpaid":
        reference = f"payment-{order['id']}"
        print("authorise", order["total_minor"], order["currency"], flush=True)
        paid = admin("POST", f"{path}/pay", {"reference": reference}).ok
        print("capture" if paid else "void", reference, flush=True)
    return STOREFRONT + page


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/login":
            self.answer(303, log_in(query.get("return_to", "")))
        elif url.path == "/checkout":
            self.answer(303, check_out(query.get("sale", ""), query.get("order", "")))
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
        if location:
            self.send_header("Location", quote(location, safe=":/?#=&%"))
        self.end_headers()


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Shop).serve_forever()
