// What every view needs: the admin API, questions, tables and formats.
/* global DECIMALS */
/* exported $, amount, ask, askForToken, call, element, fillTable, link, money, on, percent, showList, showView, time, views */
"use strict";

const $ = (id) => document.getElementById(id);
const ROWS_PER_PAGE = 50;

// Each view's function to load it, by its name.
const views = {};

async function call(method, path, body, key) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("admin")}`, "content-type": "application/json", ...(key && { "idempotency-key": key }) };
  const answer = await fetch(`/admin${path}`, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(method === "GET" ? 10000 : 300000) });
  const json = answer.status === 204 ? {} : await answer.json();
  if (answer.status === 401 || (answer.status === 403 && path === "/readings")) askForToken(json.detail);
  if (!answer.ok) throw Object.assign(new Error(json.detail), { status: answer.status });
  return json;
}

function askForToken(reason) {
  sessionStorage.removeItem("admin");
  [$("login").hidden, $("console").hidden, $("login-message").textContent] = [false, true, reason];
}

// Runs an action, and shows what it returns or what went wrong. A second press meanwhile does nothing.
function on(target, type, action, where = "message") {
  let isRunning = false;
  (typeof target === "string" ? $(target) : target).addEventListener(type, async (event) => {
    event.preventDefault();
    if (isRunning) return;
    isRunning = true;
    const said = await action(event.target).catch((error) => error.message);
    isRunning = false;
    $(where).textContent = typeof said === "string" ? said : "";
  });
}

// For what can't be undone. The focus starts on "No", so a hasty Enter changes nothing.
async function ask(question, yes) {
  [$("question").textContent, $("yes").textContent, $("question-dialog").returnValue] = [question, yes, ""];
  $("question-dialog").showModal();
  await new Promise((closed) => $("question-dialog").addEventListener("close", closed, { once: true }));
  if (!$("question-dialog").returnValue) throw new Error("Nothing was changed.");
}

async function showView(name) {
  for (const other of Object.keys(views)) {
    $(`${other}-view`).hidden = other !== name;
    $(`open-${other}`).ariaCurrent = other === name;
  }
  await views[name]();
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function link(text, action) {
  const button = element("button", { className: "link" }, text);
  on(button, "click", action);
  return button;
}

const tableRow = (cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell.nodeType ? cell : cell.toLocaleString())));
const fillTable = (table, rows) => table.querySelector("tbody").replaceChildren(...rows.map(tableRow));

// Shows one page of a list in the table `name`, and the next when its button is pressed.
async function showList(name, path, filters, cellsOf, cursor) {
  const query = new URLSearchParams(filters && { ...filters, limit: ROWS_PER_PAGE, ...(cursor && { cursor }) });
  const { items, next_cursor: next } = await call("GET", `${path}?${query}`);
  const rows = items.map((item) => tableRow(cellsOf(item)));
  if (cursor) $(name).tBodies[0].append(...rows);
  else $(name).tBodies[0].replaceChildren(...(rows.length ? rows : [tableRow(["None"])]));
  Object.assign($(`more-${name}`), { hidden: !next, onclick: () => showList(name, path, filters, cellsOf, next) });
}

const time = (when) => new Date(when).toLocaleString([], { year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit", timeZoneName: "short" });
const percent = (share) => share.toLocaleString([], { style: "percent" });
const amount = (minor, currency) => (minor / 10 ** DECIMALS[currency]).toFixed(DECIMALS[currency]);
const money = (minor, currency) => `${amount(minor, currency)} ${currency}`;
