// The form that creates, edits, copies and previews a sale.
/* global $, DECIMALS, amount, ask, call, chooseSale, live, money, on, pageAddress, time */
/* exported copyOf */
"use strict";

const fields = $("sale-form").elements;
const DEFAULTS = { per_buyer_limit: 1, pay_within_seconds: 900, markdown: true, listed: true, max_entries: 1000000, max_lapses: 5, images: [] };
const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

function toMinor(text, currency) {
  const [, whole, fraction = ""] = text.match(/^(\d+)(?:[.,](\d{1,4}))?$/) ?? [];
  if (DECIMALS[currency] === undefined) throw new Error("The currency must be a code such as USD or EUR.");
  if (!whole || fraction.length > DECIMALS[currency]) throw new Error(`Write a price in ${currency} like ${amount(1999, currency)}, not "${text}".`);
  return Number(whole + fraction.padEnd(DECIMALS[currency], "0"));
}

function readVariant(line) {
  const [, id, stock, label] = line.match(/^(.+?)=\s*(\d+)\s*(?::(.*))?$/) ?? [];
  if (!id) throw new Error(`Write each variant as ID=stock or ID=stock:label, not "${line}".`);
  return { id: id.trim(), stock: Number(stock), label: label?.trim() };
}

// How a field's value is shown in the form, and read back from it.
const TEXT = { show: (text) => text, read: (text) => text };
const NUMBER = { show: String, read: Number };
const PRICE = { show: (minor, sale) => amount(minor, sale.currency), read: (text) => toMinor(text, fields.currency.value.trim().toUpperCase()) };
const TIME = { show: (when) => new Date(Date.parse(when) - new Date(when).getTimezoneOffset() * 60000).toISOString().slice(0, 19), read: (text) => new Date(text).toISOString() };
const FORMATS = {
  slug: TEXT, title: TEXT, language: TEXT, image_url: TEXT, image_alt: TEXT, early_group: TEXT,
  description: { ...TEXT, empty: "" },
  currency: { ...TEXT, read: (text) => text.toUpperCase() },
  stock: NUMBER, per_buyer_limit: NUMBER, max_entries: NUMBER, max_lapses: NUMBER,
  price_minor: PRICE, list_price_minor: PRICE,
  opens_at: TIME, draw_at: TIME, closes_at: TIME, early_opens_at: TIME,
  pay_within_seconds: { show: (seconds) => seconds / 60, read: (minutes) => Math.round(minutes * 60) },
  variants: { show: (all) => all.map(({ id, stock, label }) => `${id}=${stock}${label === id ? "" : `:${label}`}`).join("\n"), read: (text) => lines(text).map(readVariant) },
  images: { empty: [], show: (all) => all.map(({ url, alt }) => `${url} ${alt}`).join("\n"), read: (text) => lines(text).map((line) => ({ url: line.split(" ")[0], alt: line.split(" ").slice(1).join(" ") })) },
};
const CHECKBOXES = ["rehearsal", "markdown", "listed"];

// The sale that is being edited, its values as the form first had them, and the slug of a preview.
const form = { edited: null, before: null, preview: null };

// A new sale like this one, without its times.
function copyOf(sale, suffix) {
  const names = [...Object.keys(FORMATS).filter((name) => FORMATS[name] !== TIME), ...CHECKBOXES, "waiting_list"];
  const slug = `${sale.slug.slice(0, 40)}-${suffix}-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
  const units = sale.variants?.length ? { stock: null } : { variants: null };
  return { ...Object.fromEntries(names.map((name) => [name, sale[name]])), ...units, slug, early_group: null };
}

function readForm() {
  const textOf = (name) => (fields[name].disabled && FORMATS[name] === TIME ? "" : fields[name].value.trim());
  const values = Object.entries(FORMATS).map(([name, { read, empty = null }]) => [name, textOf(name) ? read(textOf(name)) : empty]);
  const checked = CHECKBOXES.map((name) => [name, fields[name].checked]);
  return { ...Object.fromEntries([...values, ...checked]), waiting_list: fields.kind.value !== "first-come" };
}

function followChoices() {
  $("draw-time").hidden = fields.draw_at.disabled = fields.kind.value !== "draw";
  fields.opens_at.disabled = fields.at_once.checked;
}

function openForm(heading, sale, edited) {
  for (const [name, { show }] of Object.entries(FORMATS)) fields[name].value = (sale[name] ?? null) === null ? "" : show(sale[name], sale);
  for (const name of CHECKBOXES) fields[name].checked = sale[name];
  for (const name of ["slug", "stock", "variants", "rehearsal"]) fields[name].disabled = edited !== null;
  if (sale.variants?.length) fields.stock.value = "";
  [fields.kind.value, fields.at_once.checked] = [sale.draw ? "draw" : sale.waiting_list ? "line" : "first-come", false];
  [$("sale-heading").textContent, $("sale-message").textContent] = [heading, ""];
  followChoices();
  Object.assign(form, { edited, before: edited && readForm() });
  $("sale-dialog").showModal();
}

async function deletePreview() {
  const slug = form.preview;
  [form.preview, $("preview-link").hidden] = [null, true];
  if (!slug) return;
  await call("POST", `/sales/${slug}/close`);
  await call("DELETE", `/sales/${slug}`);
}

for (const zone of document.querySelectorAll(".zone")) zone.textContent = `(${Intl.DateTimeFormat().resolvedOptions().timeZone})`;
on("new", "click", async () => openForm("New sale", DEFAULTS, null));
on("edit", "click", async () => openForm(`Edit ${live.slug}`, live.sale, live.slug));
on("copy", "click", async () => openForm(`A copy of ${live.slug}`, { ...copyOf(live.sale, "copy"), draw: live.sale.draw }, null));
on("dismiss-sale", "click", async () => $("sale-dialog").close());
$("sale-dialog").addEventListener("close", () => deletePreview().catch((error) => ($("message").textContent = `The preview is still there: ${error.message}`)));
$("sale-form").addEventListener("change", ({ target }) => {
  // The winners of a draw are not watching the page, so they get a day to pay.
  if (target === fields.kind && !form.edited) fields.pay_within_seconds.value = target.value === "draw" ? 1440 : 15;
  followChoices();
});

// A preview is a rehearsal, which lasts as long as the form is open.
on("preview", "click", async () => {
  if (!$("sale-form").reportValidity()) return;
  const sale = readForm();
  const draft = { ...sale, slug: copyOf(sale, "preview").slug, rehearsal: true };
  const address = await pageAddress(draft.slug);
  if (!address) throw new Error("Set the storefront's public address under Shop first.");
  await deletePreview();
  form.preview = (await call("POST", "/sales", draft)).slug;
  Object.assign($("preview-link"), { hidden: false, href: address }).focus();
}, "sale-message");

on("sale-form", "submit", async () => {
  const sale = readForm();
  const changes = Object.entries(sale).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(form.before?.[name]));
  if (!form.edited || changes.some(([name]) => ["opens_at", "early_opens_at", "closes_at", "price_minor", "currency"].includes(name))) {
    const units = sale.stock ?? sale.variants?.reduce((sum, { stock }) => sum + stock, 0) ?? 0;
    const opening = Date.parse(sale.opens_at) > Date.now() ? `on ${time(sale.opens_at)}` : "at once";
    const closing = sale.closes_at ? ` It closes for good on ${time(sale.closes_at)}.` : "";
    await ask(`Sell ${units.toLocaleString()} of "${sale.title}" at ${money(sale.price_minor, sale.currency)} each, opening ${opening}? The price is fixed from then.${closing}`, "Save the sale");
  }
  if (form.edited && fields.at_once.checked) changes.push(["opens_at", new Date()]);
  await (form.edited ? call("PATCH", `/sales/${form.edited}`, Object.fromEntries(changes)) : call("POST", "/sales", sale));
  $("sale-dialog").close();
  await chooseSale(sale.slug);
}, "sale-message");
