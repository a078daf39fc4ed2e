// Signs in, and reads the metrics and one sale's books each second.
/* global $, askForToken, live, on, readBooks, readMetrics, showView, views */
"use strict";

async function everySecond(read) {
  for (;;) {
    const pause = new Promise((wake) => setTimeout(wake, 1000));
    if (sessionStorage.getItem("admin")) await read().catch(() => ($("instances").textContent = "The admin API does not answer"));
    await pause;
  }
}

on("login", "submit", async (form) => sessionStorage.setItem("admin", form.token.value.trim()), "login-message");
for (const name of Object.keys(views)) on(`open-${name}`, "click", () => showView(name));
$("open-live").ariaCurrent = true;

const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) sessionStorage.setItem("admin", given);
history.replaceState(null, "", live.slug ? `/#sale=${live.slug}` : "/");
if (!sessionStorage.getItem("admin")) askForToken("");
everySecond(readMetrics);
everySecond(readBooks);
