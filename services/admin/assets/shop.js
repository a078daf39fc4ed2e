// The form for the storefront's look and language.
/* global $, call, on, views */
"use strict";

const SHOP_TEXTS = ["name", "logo_url", "accent_color", "language", "url"];

views.shop = async () => {
  const [shop, fields] = [await call("GET", "/shop"), $("shop").elements];
  for (const name of SHOP_TEXTS) fields[name].value = shop[name] ?? "";
  fields.links.value = shop.links.map(({ label, url }) => `${label} = ${url}`).join("\n");
  fields.messages.value = Object.keys(shop.messages).length ? JSON.stringify(shop.messages, null, 2) : "";
};
on("shop", "submit", async ({ elements: fields }) => {
  const links = fields.links.value.split("\n").filter((line) => line.trim()).map((line) => {
    const [, label, url] = line.match(/^(.*?)=\s*(https?:.*)$/) ?? [];
    if (!url) throw new Error(`Write each link as Label = https://…, not "${line}".`);
    return { label: label.trim(), url: url.trim() };
  });
  const texts = Object.fromEntries(SHOP_TEXTS.map((name) => [name, fields[name].value.trim() || null]));
  await call("PUT", "/shop", { ...texts, links, messages: JSON.parse(fields.messages.value.trim() || "{}") });
  return "Saved.";
});
