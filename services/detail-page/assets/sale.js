// The sale's page: its status, the buy button, and the buyer's orders.
/* global buyer, clock, sizes */
"use strict";

const $ = (id) => document.getElementById(id);
const { slug, demo, login, checkout } = $("sale").dataset;
const isDemo = demo !== undefined;
const api = `/api/sales/${slug}`;

// A headline, the button's label, and a sentence.
const STATES = {
  scheduled: ["Opening soon", "Not open yet", ""],
  open: ["On sale now", "Buy now", ""],
  paused: ["Paused", "Paused", "The shop has paused this sale. Stay here: it may resume."],
  all_held: ["All reserved", "All reserved", "Every unit is reserved. Any that go unpaid come back here."],
  sold_out: ["Sold out", "Sold out", "Every unit is sold."],
  ended: ["Ended", "Ended", "This sale has ended."],
  unknown: ["Limited drop", "Buy now", "We can't see the stock just now, but you can try to buy."],
};
const REFUSALS = {
  not_open: "The sale hasn't opened yet. Try again in a moment.",
  paused: STATES.paused[2],
  ended: STATES.ended[2],
  sold_out: "Too few units were left. Unpaid ones may come back.",
  limit_reached: "That would take you over the limit per buyer.",
  wrong_status: "It's too late for that: the order has changed.",
  unauthorized: isDemo ? "Your guest visit has ended. Try again." : "Please sign in at the shop, then come back.",
  invalid_request: "Please check the quantity.",
  not_found: "We can't find this sale or order any more.",
};
const UNSURE = "We couldn't get an answer. Try again: you won't be charged or order twice.";
const ORDERS = {
  queued: "Reserved for you. Confirming…",
  unpaid: "Reserved for you.",
  paid: "Paid. It's yours!",
  cancelled: "Cancelled.",
  expired: "The time to pay ran out.",
  refunded: "Refunded.",
  rejected: "Sorry: we couldn't keep this order. You haven't been charged.",
};

let { opens, version } = $("sale").dataset;
let status = null;
let orders = [];
let ordersReadAt = 0;
let buying = false;
let notice = "";

function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function draw() {
  if (!status) return;
  // The status may be a second old, so the countdown decides the moment of opening.
  const state = status.state === "scheduled" && clock.now() >= opens ? "open" : status.state;
  const [headline, label, sentence] = STATES[state];
  const unanswered = buyer.unanswered(slug);
  const held = orders.filter((order) => ["queued", "unpaid", "paid"].includes(order.status));
  const atLimit = held.reduce((units, order) => units + order.quantity, 0) >= $("quantity").max;
  const selling = !atLimit && (state === "open" || state === "unknown");
  const sizeIsGone = selling && sizes.isGone(sizes.chosen);
  const canBuy = selling && !sizes.needsChoice && !sizeIsGone;
  const labels = [
    [buying, "Buying…"],
    [unanswered, "Try again"],
    [atLimit, "You've reached the limit"],
    [selling && sizes.needsChoice, "Choose a size"],
    [sizeIsGone, "Choose another size"],
    [canBuy && !buyer.token && !isDemo, "Sign in to buy"],
  ];
  write($("state"), headline);
  $("countdown").hidden = state !== "scheduled";
  write($("countdown"), clock.until(opens));
  $("buy").disabled = !canBuy && !unanswered;
  write($("buy"), labels.find(([applies]) => applies)?.[1] ?? label);
  if (sizeIsGone && !buying && !unanswered) write($("message"), sizes.offerOthers("has sold out"));
  else write($("message"), notice || (atLimit ? "" : sentence));
  if (state !== "unknown") {
    Object.assign($("bar"), { max: status.stock || 1, value: status.available });
    write($("left"), `${status.available.toLocaleString()} of ${status.stock.toLocaleString()} left`);
  }
  for (const timer of document.querySelectorAll("#orders [role=timer]")) write(timer, ` Pay within ${clock.until(timer.deadline)}.`);
}

function orderCard(order) {
  const line = element("p", {}, element("strong", {}, ORDERS[order.status]));
  const actions = element("div", { className: "actions" });
  if (order.status === "unpaid") {
    line.append(element("span", { role: "timer", deadline: Date.parse(order.pay_by) }));
    if (isDemo || checkout) actions.append(element("button", { className: "pay", onclick: () => pay(order) }, "Pay now"));
    actions.append(element("button", { className: "cancel", onclick: () => step(`${api}/orders/${order.id}/cancel`) }, "Cancel"));
  }
  const size = order.variant === null ? "" : `${sizes.label(order.variant)} · `;
  return element("li", { className: order.status }, line, element("small", {}, `${size}Quantity ${order.quantity} · Order ${order.id}`), actions);
}

// Answers can overtake each other, so an order is never dropped, nor taken back to "queued".
function showOrders(heard) {
  const known = new Map(orders.map((order) => [order.id, order]));
  for (const order of heard) if (order.status !== "queued" || !known.has(order.id)) known.set(order.id, order);
  const latest = [...known.values()];
  if (JSON.stringify(latest) === JSON.stringify(orders)) return;
  orders = latest;
  $("orders").replaceChildren(...orders.toReversed().map(orderCard));
  draw();
}

async function readOrders() {
  const { items } = buyer.token ? await buyer.send("POST", `${api}/orders/list`) : { items: [] };
  if (!items) return;
  ordersReadAt = performance.now();
  showOrders(items);
}

function tell(answer) {
  notice = answer.code ? (REFUSALS[answer.code] ?? UNSURE) : "";
  if (answer.code === "sold_out" && sizes.chosen !== undefined) {
    notice = sizes.offerOthers($("quantity").valueAsNumber > 1 ? "has too few left" : "has just sold out");
  }
  draw();
}

async function step(path) {
  tell(await buyer.send("POST", path));
  await readOrders();
}

function leaveFor(address, parameters) {
  const url = new URL(address);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  location.assign(url);
}

function pay(order) {
  if (checkout) leaveFor(checkout, { sale: slug, order: order.id });
  else step(`/api/demo/sales/${slug}/orders/${order.id}/pay`);
}

async function buy() {
  if (buying) return;
  if (!buyer.token && login) return leaveFor(login, { return_to: location.href });
  buying = true;
  tell({});
  if (!buyer.token && isDemo) await buyer.becomeGuest();
  const answer = await buyer.buy(slug, { quantity: $("quantity").valueAsNumber, variant: sizes.chosen }, () => (notice = "It's very busy. We're still trying for you…"));
  buying = false;
  if (!answer.code) showOrders([answer]);
  tell(answer);
}

async function readStatus() {
  const before = status?.state;
  try {
    const answer = await fetch(`${api}/status`, { cache: "no-store", signal: AbortSignal.timeout(4000) });
    if (!answer.ok) throw new Error(answer.statusText);
    status = await answer.json();
    clock.saw(Date.parse(status.now));
    if (status.version > version && (status.state === "scheduled" || status.variants.length > sizes.inputs.length)) {
      const sale = await (await fetch(api, { cache: "no-store" })).json();
      if (sale.version) [opens, version] = [Date.parse(sale.opens_at), sale.version];
      sizes.add(sale.variants ?? []);
    }
  } catch {
    if (before !== "scheduled") status = { state: "unknown" };
  }
  sizes.show(status.variants);
  if (status.state !== before && status.state === "open" && !buying) notice = "";
  draw();
}

// Pauses are uneven, so that a crowd's requests don't arrive in step.
async function repeat(work, pause) {
  for (;;) {
    await work();
    await new Promise((wake) => setTimeout(wake, pause() * (0.6 + Math.random() * 0.4)));
  }
}

async function followOrders() {
  const has = (wanted) => orders.some((order) => order.status === wanted);
  if (!ordersReadAt || has("queued") || (has("unpaid") && performance.now() - ordersReadAt > 3000)) await readOrders();
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  buy();
});
sizes.remember(slug, () => tell({}));
addEventListener("pageshow", (event) => event.persisted && readOrders());
setInterval(draw, 100);
repeat(readStatus, () => (document.hidden || status.state === "ended" ? 5000 : 1000));
repeat(followOrders, () => (ordersReadAt ? 700 : 3000));
if (buyer.token && buyer.unanswered(slug)) buy();
