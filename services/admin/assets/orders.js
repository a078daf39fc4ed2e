// Support: finding orders, their history, refunds, and blocking or erasing a buyer.
/* global $, ask, call, fillTable, link, money, on, showList, time, views */
"use strict";

let shownOrder = null;
const orderPath = () => `/sales/${shownOrder.sale}/orders/${shownOrder.id}`;
const nameOf = (order) => (order.buyer_erased ? "(erased)" : order.buyer);

function findBuyer(buyer) {
  $("find-orders").reset();
  $("find-orders").elements.buyer.value = buyer;
  return views.orders();
}

views.orders = async () => {
  const filters = Object.fromEntries([...new FormData($("find-orders"))].map(([name, text]) => [name, text.trim()]).filter(([, text]) => text));
  [$("buyer-actions").hidden, $("buyer").textContent] = [!filters.buyer, filters.buyer ?? ""];
  await showList("orders", "/orders", filters, (order) => [
    link(`${order.id.slice(0, 8)}…${order.id.slice(-4)}`, async () => showOrder(await call("GET", `/sales/${order.sale}/orders/${order.id}`))),
    order.buyer ? link(order.buyer, () => findBuyer(order.buyer)) : nameOf(order),
    order.sale,
    order.variant ?? "",
    order.status,
    `${order.quantity}${order.refunded_quantity ? ` (${order.refunded_quantity} refunded)` : ""}`,
    `${order.total} ${order.currency}`,
    time(order.placed_at),
  ]);
  await showList("blocked", "/buyers/blocked", {}, ({ buyer, blocked_at: since }) => [buyer ? link(buyer, () => findBuyer(buyer)) : "(erased)", time(since)]);
};

function showOrder(order) {
  const { id, sale, variant, quantity, total, currency, status, place, history = [] } = (shownOrder = order);
  $("order-heading").textContent = `Order ${id}`;
  $("order-facts").textContent = [nameOf(order), sale, variant, `${quantity} for ${total} ${currency}`, status, place && `place ${place} in the draw`].filter(Boolean).join(" · ");
  const events = history.map((one) => [time(one.at), `${one.event} ${one.quantity ?? ""}`, one.reference ?? ""]);
  const deadline = status === "unpaid" ? [[time(order.pay_by), "expires, unless paid", ""]] : [];
  fillTable($("history"), [[time(order.placed_at), "placed", ""], ...events, ...deadline]);
  $("refund").reset();
  $("refund").quantity.max = quantity - order.refunded_quantity;
  [$("refund").hidden, $("cancel-order").hidden, $("order-message").textContent] = [status !== "paid", !["unpaid", "waiting"].includes(status), ""];
  if (!$("order-dialog").open) $("order-dialog").showModal();
}

on("find-orders", "submit", views.orders);
on("dismiss-order", "click", async () => $("order-dialog").close());
on("order-dialog", "close", views.orders);
on("refund", "submit", async (form) => {
  const body = { quantity: form.quantity.valueAsNumber, reference: form.reference.value.trim(), restock: form.restock.checked };
  const sum = money((shownOrder.total_minor / shownOrder.quantity) * body.quantity, shownOrder.currency);
  const units = body.restock ? "go back on sale" : "are written off";
  await ask(`Record a refund of ${body.quantity} of ${shownOrder.quantity}, which is ${sum}? Those units ${units}. Return the money at your payment provider: this moves none.`, `Refund ${sum}`);
  showOrder(await call("POST", `${orderPath()}/refund`, body));
}, "order-message");
on("cancel-order", "click", async () => {
  await ask(`Cancel the ${shownOrder.status} order of ${nameOf(shownOrder)}, ${shownOrder.quantity} for ${shownOrder.total} ${shownOrder.currency}? It can't be brought back.`, "Cancel the order");
  showOrder(await call("POST", `${orderPath()}/cancel`));
}, "order-message");

function onBuyer(action, question, outcome) {
  on(action, "click", async (button) => {
    const buyer = $("buyer").textContent;
    const { items } = await call("GET", `/orders?${new URLSearchParams({ buyer, limit: 10000 })}`);
    if (question) await ask(question(buyer, items), `${button.textContent} ${buyer}`);
    const answer = await call("POST", `/buyers/${action}`, { buyer });
    await views.orders();
    return outcome(answer);
  });
}

const countUnsettled = (orders) => orders.filter(({ status }) => ["unpaid", "waiting"].includes(status)).length;
onBuyer("block", (buyer, orders) => `Block ${buyer} in every sale? Unpaid and waiting orders that are then cancelled for good: ${countUnsettled(orders)}.`, ({ cancelled }) => `Blocked. Orders cancelled: ${cancelled.length}.`);
onBuyer("unblock", null, () => "Not blocked any more.");
onBuyer("erase", (buyer, orders) => `Erase the name ${buyer}? Orders that can never be found by it again: ${orders.length}.`, ({ orders }) => `Erased. Orders that had the name: ${orders}.`);
