// Who is buying, and their requests. The token and an unanswered attempt survive a reload.
/* exported buyer */
"use strict";

const buyer = {
  get token() {
    return sessionStorage.getItem("token");
  },

  // A shop hands over its token in the fragment, which no server or cache sees.
  takeTokenFromAddress() {
    const token = new URLSearchParams(location.hash.slice(1)).get("token");
    if (!token) return;
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname + location.search);
  },

  async becomeGuest() {
    const { token } = await this.send("POST", "/api/demo/guests");
    if (token) sessionStorage.setItem("token", token);
  },

  // Resolves to the answer's JSON. Whatever went wrong, it then has a `code`.
  async send(method, path, body, key) {
    const headers = { authorization: `Bearer ${this.token}` };
    if (body) Object.assign(headers, { "content-type": "application/json", "idempotency-key": key });
    try {
      const answer = await fetch(path, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(8000) });
      if (answer.status === 401) sessionStorage.removeItem("token");
      const json = await answer.json();
      return answer.ok || json.code ? json : { code: "unavailable" };
    } catch {
      return { code: "unavailable" };
    }
  },

  unanswered(slug) {
    return JSON.parse(sessionStorage.getItem(`attempt:${slug}`));
  },

  // The key is kept until the server has said yes or no, so no retry can buy twice.
  async buy(slug, wanted, onRetry) {
    const attempt = this.unanswered(slug) ?? { ...wanted, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    sessionStorage.setItem(`attempt:${slug}`, JSON.stringify(attempt));
    for (let tries = 1; ; tries++) {
      const answer = await this.send("POST", `/api/sales/${slug}/orders`, { quantity: attempt.quantity, variant: attempt.variant }, attempt.key);
      const unknown = ["unavailable", "overloaded", "rate_limited"].includes(answer.code);
      if (!unknown && answer.code !== "unauthorized") sessionStorage.removeItem(`attempt:${slug}`);
      if (!unknown || tries === 6) return answer;
      onRetry();
      await new Promise((wake) => setTimeout(wake, 1000 + Math.random() * 1000 * tries));
    }
  },
};

buyer.takeTokenFromAddress();
addEventListener("hashchange", () => buyer.takeTokenFromAddress());
