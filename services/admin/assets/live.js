// One sale's books, and what can be done to it.
/* global $, ask, call, charts, copyOf, fillTable, money, on, percent, showView, time, views */
/* exported chooseSale, live, pageAddress, readBooks */
"use strict";

const TERMS = ["stock", "available", "queued", "unpaid", "paid", "waiting"];

// The sale and its books as last read. The address remembers which sale it is.
const live = { slug: location.hash.match(/[#&]sale=([\w-]+)/)?.[1], sale: null, books: null, restock: null };

async function chooseSale(slug) {
  Object.assign(live, { slug, sale: null, books: null });
  history.replaceState(null, "", slug ? `/#sale=${slug}` : "/");
  charts.stock.clear();
  await showView("live");
}

// Null until the shop has said where its storefront is.
async function pageAddress(slug) {
  const [{ url }, { demo_url: demoUrl }] = await Promise.all([call("GET", "/shop"), call("GET", "/readings")]);
  return (url ?? demoUrl) && `${(url ?? demoUrl).replace(/\/$/, "")}/sales/${slug}`;
}

function showVariants({ variants, sold_by_variant: sold }, books) {
  const cells = ({ id, stock, available, queued, unpaid, paid, waiting }, at) =>
    [variants[at]?.label ?? id, stock, available, queued, unpaid, paid, percent(sold[at]?.sell_through ?? 0), sold[at]?.expired_orders ?? 0, waiting];
  fillTable($("variants"), books.variants.map(cells));
  $("variants").hidden = $("variant").hidden = !variants.length;
  const listed = [...$("variant").options].map((option) => option.value);
  if (JSON.stringify(listed) !== JSON.stringify(variants.map(({ id }) => id))) {
    $("variant").replaceChildren(...variants.map(({ id, label }) => new Option(label, id)));
  }
}

function showSale(sale, books) {
  const revenue = sale.rehearsal ? "a rehearsal" : `revenue ${money(sale.revenue_minor, sale.currency)}`;
  const next = { scheduled: ` until ${time(sale.opens_at)}`, entering: ` until ${time(sale.draw_at)}` }[sale.state] ?? "";
  $("sale").textContent = sale.slug;
  $("about").textContent = `${sale.state.replace("_", " ")}${next} · ${revenue} · ${percent(sale.sell_through)} sold · ${sale.expired_orders.toLocaleString()} expired`;
  for (const term of TERMS) $(term).textContent = books[term].toLocaleString();
  for (const id of ["pause", "restock", "close"]) $(id).hidden = sale.closed;
  [$("delete").hidden, $("demand").hidden, $("pause").textContent] = [!sale.closed, !sale.waiting_list, sale.paused ? "Resume" : "Pause"];
  showVariants(sale, books);
}

async function readBooks() {
  const verdict = (good, text) => Object.assign($("verdict"), { className: good ? "good" : "bad", textContent: text });
  try {
    const { items } = live.slug ? {} : await call("GET", "/sales?limit=100");
    const slug = (live.slug ??= (items.find((sale) => !sale.closed) ?? items[0])?.slug);
    $("actions").hidden = !slug;
    if (!slug) return verdict(true, "No sale yet");
    const sale = await call("GET", `/sales/${slug}`);
    const books = await call("GET", `/sales/${slug}/audit?quick=true`);
    const address = live.sale ? undefined : await pageAddress(slug);
    if (slug !== live.slug) return;
    if (address !== undefined) Object.assign($("view-page"), { hidden: !address, href: address });
    Object.assign(live, { sale, books });
    showSale(sale, books);
    verdict(books.balanced, books.balanced ? "✓ Balanced" : books.problems.join("; "));
    charts.stock.add(books);
  } catch (error) {
    if (error.status === 404) Object.assign(live, { slug: null, sale: null });
    verdict(false, `Can't check: ${error.message}`);
  }
}

views.live = readBooks;
const post = (action, body, key) => call("POST", `/sales/${live.slug}/${action}`, body, key);

on("pause", "click", async (button) => ((await post(button.textContent.toLowerCase())).paused ? "Paused." : "Selling again."));
on("restock", "submit", async (form) => {
  const body = { units: form.units.valueAsNumber, variant: $("variant").value || null };
  const { label, stock } = live.sale.variants.find(({ id }) => id === body.variant) ?? live.sale;
  const change = `${body.units < 0 ? "Withdraw" : "Add"} ${Math.abs(body.units).toLocaleString()}`;
  const effect = body.units < 0 ? "" : " They go on sale at once, and a unit that is sold can't be withdrawn.";
  await ask(`${change} for ${live.slug}${label ? `, ${label}` : ""}? The stock goes from ${stock.toLocaleString()} to ${(stock + body.units).toLocaleString()}.${effect}`, change);
  // If no answer comes, pressing again sends the same key, and so restocks only once.
  const asked = JSON.stringify([live.slug, body]);
  if (live.restock?.asked !== asked) live.restock = { asked, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const sale = await post("restock", body, live.restock.key);
  [live.restock, form.units.value] = [null, ""];
  return `The stock is now ${sale.stock.toLocaleString()}.`;
});
on("close", "click", async () => {
  const { available, unpaid, waiting } = live.books;
  await ask(`Close ${live.slug} for good? Units that stay unsold: ${available.toLocaleString()}. Waited for, and then lost: ${waiting.toLocaleString()}. Unpaid, and still payable: ${unpaid.toLocaleString()}.`, "Close the sale");
  await post("close");
  return "Closed.";
});
on("delete", "click", async () => {
  const { slug, books } = live;
  await ask(`Delete ${slug} and all of its orders? Units paid for: ${books.paid.toLocaleString()}. This can't be undone.`, "Delete the sale");
  $("message").textContent = "Deleting…";
  await call("DELETE", `/sales/${slug}`);
  await chooseSale(null);
  return `Deleted ${slug}.`;
});
on("crowd", "click", async () => {
  if (!live.sale.rehearsal) {
    const rehearsal = { ...copyOf(live.sale, "rehearsal"), rehearsal: true, opens_at: null, pay_within_seconds: 30 };
    if (live.sale.draw_at) rehearsal.draw_at = new Date(Date.now() + 30000);
    await chooseSale((await call("POST", "/sales", rehearsal)).slug);
  }
  return `${(await post("crowd")).buyers.toLocaleString()} buyers are on their way to this rehearsal.`;
});
