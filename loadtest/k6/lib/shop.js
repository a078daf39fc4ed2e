// What buyers and the shop's backend do.
import { sleep } from "k6";
import { hmac } from "k6/crypto";
import { b64encode } from "k6/encoding";
import exec from "k6/execution";
import http from "k6/http";
import { count, told } from "./books.js";

const SHOP = __ENV.SECKILL_URL || "http://127.0.0.1:8080";
const ADMIN = __ENV.SECKILL_ADMIN_URL || "http://127.0.0.1:8081";
const GIVE_UP_SECONDS = 60;

// Repeats a request until the answer is a yes or a no, as a real client must.
function sendUntilAnswered(method, url, token, body, name) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json", "idempotency-key": "1" };
  const giveUpAt = Date.now() + GIVE_UP_SECONDS * 1000;
  for (;;) {
    const answer = http.request(method, url, body && JSON.stringify(body), { headers, tags: { name }, timeout: "10s" });
    const unknown = answer.status === 0 || answer.status === 429 || answer.status >= 500;
    if (!unknown && [200, 201, 202, 409].includes(answer.status)) return answer;
    if (!unknown || Date.now() > giveUpAt) exec.test.abort(`${method} ${url} answered ${answer.status} ${answer.body}`);
    count.retried.add(1);
    sleep(0.5 + Math.random());
  }
}

export function admin(method, path, body) {
  return sendUntilAnswered(method, `${ADMIN}/admin/${path}`, __ENV.SECKILL_ADMIN_TOKEN, body, "admin");
}

export function createSale(name, stock, sizes, fields) {
  const slug = `k6-${name}-${Date.now().toString(36)}`;
  const units = sizes ? { variants: sizes.map((id) => ({ id, stock })) } : { stock };
  admin("POST", "sales", { slug, title: `k6 ${name}`, price_minor: 1999, currency: "USD", ...units, pay_within_seconds: 86400, rehearsal: true, ...fields });
  sleep(1); // By then every instance knows the sale.
  return slug;
}

export function newBuyer() {
  const part = (json) => b64encode(JSON.stringify(json), "rawurl");
  const claims = { sub: `buyer-${exec.scenario.iterationInTest}`, exp: Math.floor(Date.now() / 1000) + 3600 };
  const signed = `${part({ alg: "HS256" })}.${part(claims)}`;
  return `${signed}.${hmac("sha256", __ENV.SECKILL_JWT_SECRET, signed, "base64rawurl")}`;
}

export function look(slug) {
  for (const path of [`/sales/${slug}`, `/api/sales/${slug}/status`]) {
    const { status } = http.get(SHOP + path, { responseType: "none", tags: { name: "page" } });
    (status === 200 ? count.pages : count.failedPages).add(1);
  }
}

// Sends the same purchase up to `times` times, and returns the order's ID if there is one.
export function buy(slug, token, times = 1, variant = null) {
  const send = () => sendUntilAnswered("POST", `${SHOP}/api/sales/${slug}/orders`, token, { quantity: 1, variant }, "buy").json("id");
  const id = send();
  (id ? count.accepted : count.refused).add(1);
  if (id) told(`ordered ${variant}`, id);
  for (let again = 1; id && again < times; again++) {
    if (send() !== id) exec.test.abort(`a retry of order ${id} got another answer`);
    count.replayed.add(1);
  }
  return id;
}

// Looks, buys, and then pays, cancels or walks away.
export function journey(slug, variant) {
  look(slug);
  const token = newBuyer();
  const id = buy(slug, token, 1, variant);
  if (!id) return;
  const order = `sales/${slug}/orders/${id}`;
  sendUntilAnswered("GET", `${SHOP}/api/${order}`, token, null, "order");
  const choice = Math.random();
  if (choice < 0.6) told(admin("POST", `${order}/pay`, { reference: id }).json("status"), id);
  else if (choice < 0.9) told(sendUntilAnswered("POST", `${SHOP}/api/${order}/cancel`, token, null, "cancel").json("status"), id);
}
