// Reads every instance's metrics and one sale's books each second, and sends the forms.
/* global Chart */
"use strict";

const $ = (id) => document.getElementById(id);
const chart = (title, colours) => new Chart(title, colours, $("breakers"));
const charts = {
  outcomes: chart("Purchases a second", { accepted: "green", replayed: "blue", refused: "amber", limited: "violet", failed: "red" }),
  latency: chart("Purchase latency, ms", { median: "green", p99: "amber" }),
  stock: chart("Units of this sale", { available: "green", queued: "violet", unpaid: "amber", paid: "blue" }),
  lag: chart("Writer lag, ms", { mean: "violet" }),
  cache: chart("Page reads a second, by cache level", { memory: "green", redis: "blue", postgres: "red", filter: "violet", stale: "amber" }),
};
let previous = null;
let paused = false;

async function call(method, path, body) {
  const headers = {
    authorization: `Bearer ${sessionStorage.getItem("admin")}`,
    "content-type": "application/json",
    "idempotency-key": crypto.getRandomValues(new Uint32Array(4)).join("-"),
  };
  const answer = await fetch(`/admin${path}`, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(5000) });
  const json = await answer.json();
  if (answer.status === 401) askForToken(json.detail);
  if (!answer.ok) throw new Error(json.detail);
  return json;
}

function askForToken(reason) {
  sessionStorage.removeItem("admin");
  [$("login").hidden, $("console").hidden, $("login-message").textContent] = [false, true, reason];
}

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
  const { demo, instances } = await call("GET", "/readings");
  [$("login").hidden, $("console").hidden, $("crowd").hidden] = [true, false, !demo];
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

const salePath = () => `/sales/${$("sale").value}`;

async function liveSlugs(after = "") {
  const { items, next_cursor: next } = await call("GET", `/sales?limit=1000${after}`);
  const slugs = items.filter((sale) => !sale.archived).map((sale) => sale.slug);
  return next ? slugs.concat(await liveSlugs(`&cursor=${next}`)) : slugs;
}

async function listSales(chosen) {
  const slugs = await liveSlugs();
  const listed = new Set([...$("sale").options].map((option) => option.value));
  $("sale").append(...[...new Set([...slugs, chosen])].filter((slug) => slug && !listed.has(slug)).map((slug) => new Option(slug)));
  if (chosen) $("sale").value = chosen;
}

const TERMS = ["stock", "available", "queued", "unpaid", "paid", "waiting"];

function showVariants(variants, counts) {
  const rows = counts.map((units, at) => {
    const row = document.createElement("tr");
    for (const text of [variants[at]?.label ?? units.id, ...TERMS.map((term) => units[term].toLocaleString())]) row.insertCell().textContent = text;
    return row;
  });
  $("variants").querySelector("tbody").replaceChildren(...rows);
  $("variants").hidden = $("variant").hidden = !variants.length;
  const listed = [...$("variant").options].map((option) => option.value);
  if (JSON.stringify(listed) !== JSON.stringify(variants.map(({ id }) => id))) {
    $("variant").replaceChildren(...variants.map(({ id, label }) => new Option(label, id)));
  }
}

// "41=20, 42=30" is two variants.
function readVariants(text) {
  return text.split(",").filter((part) => part.trim()).map((part) => {
    const [, id, stock] = part.match(/^(.+)=\s*(\d+)\s*$/) ?? [];
    if (!id) throw new Error(`Write each variant as ID=stock, not "${part.trim()}".`);
    return { id: id.trim(), stock: Number(stock) };
  });
}

async function readBooks() {
  const verdict = (good, text) => Object.assign($("verdict"), { className: good ? "good" : "bad", textContent: text });
  try {
    if (!$("sale").value) await listSales();
    if (!$("sale").value) return verdict(true, "No sale yet");
    const [books, sale] = await Promise.all([call("GET", `${salePath()}/audit?quick=true`), call("GET", salePath())]);
    showVariants(sale.variants, books.variants);
    for (const term of TERMS) $(term).textContent = books[term].toLocaleString();
    verdict(books.balanced, books.balanced ? "✓ Balanced" : books.problems.join("; "));
    $("demand").hidden = !sale.waiting_list;
    charts.stock.add(books);
    paused = sale.paused;
    $("pause").textContent = paused ? "Resume" : "Pause";
  } catch (error) {
    verdict(false, `Can't check: ${error.message}`);
  }
}

// Runs an action, and shows what it returns or what went wrong.
function on(id, type, action, where = "message") {
  $(id).addEventListener(type, async (event) => {
    event.preventDefault();
    const said = await action(event.target).catch((error) => error.message);
    $(where).textContent = said ?? "";
  });
}

on("login", "submit", async (form) => sessionStorage.setItem("admin", form.token.value.trim()), "login-message");
on("sale", "focus", () => listSales());
on("sale", "change", async () => charts.stock.clear());
on("pause", "click", async () => ((await call("POST", `${salePath()}/${paused ? "resume" : "pause"}`)).paused ? "Paused." : "Selling again."));
on("restock", "submit", async (form) => {
  const sale = await call("POST", `${salePath()}/restock`, { units: form.units.valueAsNumber, variant: $("variant").value || null });
  return `The stock is now ${sale.stock}.`;
});
on("crowd", "click", async () => `${(await call("POST", `${salePath()}/crowd`)).buyers.toLocaleString()} buyers are on their way.`);
on("new", "click", async () => $("dialog").showModal());
$("create").variants.addEventListener("input", (event) => ($("create").stock.disabled = event.target.value.trim() !== ""));
// The winners of a draw are not watching the page, so they get a day to pay.
on("create", "change", async ({ name, value, form }) => {
  if (name !== "kind") return;
  $("draw-time").hidden = form.draw_at.disabled = value !== "draw";
  form.pay_within_seconds.value = value === "draw" ? 86400 : form.pay_within_seconds.defaultValue;
}, "create-message");
on("dismiss", "click", async () => $("dialog").close());
on("create", "submit", async (form) => {
  const fields = [...form.querySelectorAll("input")].map((input) => [input.name, input.type === "number" ? input.valueAsNumber : input.value]);
  const { opens_in: delay, variants, stock, ...draft } = Object.fromEntries(fields);
  Object.assign(draft, variants.trim() ? { variants: readVariants(variants) } : { stock });
  Object.assign(draft, { waiting_list: form.kind.value !== "first-come", draw_at: form.draw_at.disabled ? null : new Date(draft.draw_at) });
  const sale = await call("POST", "/sales", { ...draft, opens_at: delay ? new Date(Date.now() + delay * 1000) : null });
  await listSales(sale.slug);
  charts.stock.clear();
  $("dialog").close();
}, "create-message");

async function everySecond(read) {
  for (;;) {
    const pause = new Promise((wake) => setTimeout(wake, 1000));
    if (sessionStorage.getItem("admin")) await read().catch(() => ($("instances").textContent = "The admin API does not answer"));
    await pause;
  }
}

const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) sessionStorage.setItem("admin", given);
history.replaceState(null, "", "/");
if (!sessionStorage.getItem("admin")) askForToken("");
everySecond(readMetrics);
everySecond(readBooks);
