// The server's clock, and times and prices in the visitor's own format.
/* exported clock */
"use strict";

const clock = {
  offset: -Infinity,

  // Every stamp is from the past, and a cache makes it older, so the latest one is the truest.
  saw(stamp) {
    if (stamp) this.offset = Math.max(this.offset, stamp - performance.now());
  },

  now() {
    return Number.isFinite(this.offset) ? performance.now() + this.offset : Date.now();
  },

  until(time) {
    const seconds = Math.max(0, Math.ceil((time - this.now()) / 1000));
    const [days, ...rest] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
    const digits = rest.map((part) => String(part).padStart(2, "0")).join(":");
    return days ? `${days}d ${digits}` : digits.replace(/^00:/, "");
  },
};

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
for (const price of document.querySelectorAll("data")) {
  const minimumFractionDigits = price.value.split(".")[1]?.length ?? 0;
  const format = { style: "currency", currency: price.dataset.currency, minimumFractionDigits };
  price.textContent = Number(price.value).toLocaleString([], format);
}
