// Every instance's metrics, as charts.
/* global $, Chart, call */
/* exported charts, readMetrics */
"use strict";

const chart = (title, colours) => new Chart(title, colours, $("breakers"));
const charts = {
  outcomes: chart("Purchases a second", { accepted: "green", replayed: "blue", refused: "amber", limited: "violet", failed: "red" }),
  latency: chart("Purchase latency, ms", { median: "green", p99: "amber" }),
  stock: chart("Units of this sale", { available: "green", queued: "violet", unpaid: "amber", paid: "blue" }),
  lag: chart("Writer lag, ms", { mean: "violet" }),
  cache: chart("Page reads a second, by cache level", { memory: "green", redis: "blue", postgres: "red", filter: "violet", stale: "amber" }),
};
let previous = null;

// How much each series grew, over the instances that answered both times.
function growth(before, after) {
  const grown = {};
  after.forEach((instance, at) => {
    if (!before[at]) return;
    for (const [name, value] of Object.entries(instance ?? {})) grown[name] = (grown[name] ?? 0) + Math.max(0, value - (before[at][name] ?? 0));
  });
  return grown;
}

const matching = (series, parts) => Object.entries(series).filter(([name]) => parts.every((part) => name.includes(part)));
const sum = (series, ...parts) => matching(series, parts).reduce((total, [, value]) => total + value, 0);

// The upper edge of the bucket that holds this share of the purchases.
function percentile(series, share) {
  const buckets = matching(series, ["request_seconds_bucket", '"purchases"']).map(([name, count]) => [Number(name.match(/le="(.*?)"/)[1]), count]);
  const all = Math.max(0, ...buckets.map(([, count]) => count));
  const edges = buckets.filter(([edge, count]) => all && edge && count >= all * share).map(([edge]) => edge * 1000);
  return edges.length ? Math.min(...edges) : 0;
}

function showBreakers(instances) {
  const answering = instances.filter(Boolean);
  $("instances").textContent = `${answering.length} of ${instances.length} instances answer`;
  const rows = [["Redis ledger", "redis"], ["Redis page cache", "cache"], ["Postgres", "postgres"]].map(([title, store]) => {
    const open = answering.filter((instance) => sum(instance, "breaker_open", `store="${store}"`)).length;
    const [row, state] = [document.createElement("li"), document.createElement("strong")];
    [state.className, state.textContent] = open ? ["bad", `open on ${open}`] : ["good", "closed"];
    row.append(title, state);
    return row;
  });
  $("breakers").querySelector("ul").replaceChildren(...rows);
}

// Every instance measures the same backlog, so the largest figure counts.
function showTrouble(instances) {
  const largest = (name) => Math.max(0, ...instances.map((instance) => instance?.[`seckill_${name}`] ?? 0));
  const [orders, age, stopped] = ["backlog_orders", "backlog_age_seconds", "sales_stopped"].map(largest);
  const troubles = [
    age > 2 && `Queued orders: ${orders.toLocaleString()}, the oldest for ${Math.round(age)} s. Check that a writer and Postgres run.`,
    stopped > 0 && `Sales stopped after a restore of Postgres: ${stopped}. Run seckill doctor.`,
  ].filter(Boolean);
  Object.assign($("trouble"), { hidden: !troubles.length, textContent: troubles.join(" ") });
}

async function readMetrics() {
  const { demo_url: demoUrl, instances } = await call("GET", "/readings");
  [$("login").hidden, $("console").hidden, $("crowd").hidden] = [true, false, !demoUrl];
  showBreakers(instances);
  showTrouble(instances);
  const [before, now] = [previous, performance.now()];
  previous = { instances, now };
  if (!before) return;
  const grown = growth(before.instances, instances);
  const rate = (...parts) => Math.round((sum(grown, ...parts) * 1000) / (now - before.now));
  const answered = (status) => rate("requests_total", '"purchases"', `status="${status}"`);
  const decided = (outcome) => rate("purchases_total", `"${outcome}"`);
  charts.outcomes.add({ accepted: decided("accepted"), replayed: decided("replayed"), refused: answered(409), limited: answered(429), failed: answered(503) });
  charts.latency.add({ median: percentile(grown, 0.5), p99: percentile(grown, 0.99) });
  charts.lag.add({ mean: (1000 * sum(grown, "writer_lag_seconds_sum")) / sum(grown, "writer_lag_seconds_count") });
  charts.cache.add(Object.fromEntries(charts.cache.lines.map(({ name }) => [name, rate("cache_reads_total", `"${name}"`)])));
}
