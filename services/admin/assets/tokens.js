// The admin API's named tokens.
/* global $, ask, call, link, on, showList, time, views */
"use strict";

async function revoke(name) {
  await ask(`Revoke ${name}? Whatever uses it stops working within a second.`, `Revoke ${name}`);
  await call("DELETE", `/tokens/${name}`);
  await views.tokens();
}

views.tokens = () => {
  Object.assign($("secret"), { hidden: true, textContent: "" });
  return showList("tokens", "/tokens", undefined, ({ name, scope, created_at: made }) => [name, scope, time(made), link("Revoke", () => revoke(name))]);
};
on("add-token", "submit", async ({ elements: fields }) => {
  const { name, token } = await call("POST", "/tokens", { name: fields.name.value.trim(), scope: fields.scope.value });
  await views.tokens();
  Object.assign($("secret"), { hidden: false, textContent: `Copy the token of ${name} now, since it is never shown again: ${token}` });
});
