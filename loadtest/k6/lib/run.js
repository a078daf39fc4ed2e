// What every script shares: its schedule, its check of the books, and its summary.
import { sleep } from "k6";
import { Gauge } from "k6/metrics";
import { audited, found } from "./books.js";
import { admin, createSale } from "./shop.js";

const serviceTime = new Gauge("service_ms");

// Visitors arrive on schedule, however slow the answers are. RATE and DURATION override a script's own.
export function schedule(rate, usualSeconds, shape = [1]) {
  const [peak, seconds] = [Number(__ENV.RATE || rate), Number(__ENV.DURATION || usualSeconds)];
  const duration = `${seconds / shape.length}s`;
  const stages = shape.map((share) => ({ target: Math.ceil(peak * share), duration }));
  const visitors = { executor: "ramping-arrival-rate", startRate: stages[0].target, stages, preAllocatedVUs: 200, maxVUs: 500, gracefulStop: "4m" };
  const options = {
    scenarios: { visitors },
    thresholds: { difference: ["count==0"], "http_req_duration{name:buy}": [], "http_req_duration{name:page}": [] },
    summaryTrendStats: ["avg", "med", "p(99)"],
    teardownTimeout: "10m",
  };
  return { options, seconds, visits: Math.ceil(peak * seconds) };
}

// The seconds that the instances have spent on purchases, and their number.
function serviceTotals() {
  const instances = admin("GET", "readings").json("instances");
  return ["sum", "count"].map((part) => instances.reduce((total, one) => total + (one?.[`seckill_request_seconds_${part}{routes="purchases"}`] ?? 0), 0));
}

// With `sizes`, each of them has the stock.
export function open(name, stock, sizes, fields) {
  return { slug: createSale(name, Math.ceil(stock), sizes, fields), before: serviceTotals() };
}

export function teardown({ slug, before }) {
  const [seconds, purchases] = serviceTotals().map((total, at) => total - before[at]);
  if (purchases > 0) serviceTime.add((1000 * seconds) / purchases);
  for (let waited = 0; waited < 60 && admin("GET", `sales/${slug}/audit?quick=true`).json("queued") > 0; waited++) sleep(1);
  const audit = admin("GET", `sales/${slug}/audit`).json();
  audited(audit);
  for (let cursor = ""; cursor !== null; ) {
    const page = admin("GET", `sales/${slug}/orders?limit=5000${cursor && `&cursor=${cursor}`}`).json();
    page.items.forEach((order) => found(order, audit.stock));
    cursor = page.next_cursor;
  }
  admin("POST", `sales/${slug}/close`);
}

export function handleSummary({ metrics }) {
  const total = (name) => metrics[name]?.values.count ?? 0;
  const [buying, reading] = ["buy", "page"].map((name) => metrics[`http_req_duration{name:${name}}`].values);
  const latency = (times) => `median ${times.med.toFixed(1)} ms, p99 ${times["p(99)"].toFixed(1)} ms`;
  const inside = metrics.service_ms?.values.value;
  const lines = [
    `accepted ${total("accepted")}, refused ${total("refused")}, written ${total("written")}`,
    `replayed ${total("replayed")}, retried after no verdict ${total("retried")}`,
    `purchases: ${latency(buying)}`,
    `pages: ${total("pages")} read, ${total("failedPages")} failed; ${latency(reading)}`,
  ];
  if (total("dropped_iterations")) {
    const cause = total("retried") ? "every virtual user was waiting for the service" : "the generator is the bottleneck";
    lines.push(`${total("dropped_iterations")} visits never started: ${cause}.`);
  }
  if (inside && buying.avg > 5 && buying.avg > 3 * inside) {
    lines.push(`A purchase took ${buying.avg.toFixed(1)} ms here and ${inside.toFixed(1)} ms in the service: the generator or the network is the bottleneck.`);
  }
  lines.push(metrics.difference && total("difference") === 0 ? "The books match what the buyers were told." : "THE BOOKS DO NOT MATCH what the buyers were told.");
  return { stdout: `${lines.join("\n")}\n` };
}
