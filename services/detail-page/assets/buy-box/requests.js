// Requests to the service that this script came from, whichever site the page is on.
/* exported addressOf, readPublic, send, sleep, sleepAbout */

const SERVICE = document.currentScript.src;
const TIMEOUT = 8000;

const addressOf = (path) => new URL(path, SERVICE).href;
const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
// Pauses are uneven, so that a crowd's requests don't arrive in step.
const sleepAbout = (milliseconds) => sleep(milliseconds * (0.6 + Math.random() * 0.4));

function request(path, options, timeout = TIMEOUT) {
  const deadline = new AbortController();
  setTimeout(() => deadline.abort(), timeout);
  return fetch(addressOf(path), { credentials: "same-origin", ...options, signal: deadline.signal });
}

// Resolves to the body as "json" or "text", or to null if anything went wrong.
async function readPublic(path, format, options = { cache: "no-store" }, timeout = TIMEOUT) {
  try {
    const answer = await request(path, options, timeout);
    return answer.ok ? await answer[format]() : null;
  } catch {
    return null;
  }
}

// Posts, and resolves to the answer's JSON. Whatever went wrong, it then has a `code`.
async function send(path, headers, body) {
  try {
    const answer = await request(path, { method: "POST", headers, body: JSON.stringify(body) });
    const json = await answer.json();
    return answer.ok || json.code ? json : { code: "unavailable" };
  } catch {
    return { code: "unavailable" };
  }
}
