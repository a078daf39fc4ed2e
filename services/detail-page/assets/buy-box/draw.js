// Recomputes one entry's place from what the sale has published.
/* global readPublic */
/* exported recomputePlace */

const HASHES_AT_ONCE = 2000;
const DOWNLOAD_TIMEOUT = 300000;

async function sha256(text) {
  const bytes = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
  return bytes.reduce((hex, byte) => hex + byte.toString(16).padStart(2, "0"), "");
}

// Resolves to null if the draw can't be read. `place` is null if it doesn't hold, or lacks the ticket.
async function recomputePlace(salePath, ticket, earlierSeedHash, onProgress) {
  const draw = await readPublic(`${salePath}/draw`, "json");
  const file = draw?.seed ? await readPublic(`${salePath}/draw/entries`, "text", {}, DOWNLOAD_TIMEOUT) : null;
  if (file === null) return null;
  const tickets = file.split("\n").slice(0, -1).map((line) => line.slice(0, line.indexOf(",")));
  const holds = (await sha256(draw.seed)) === (earlierSeedHash ?? draw.seed_hash) && (await sha256(file)) === draw.entries_hash;
  if (!holds || !tickets.includes(ticket)) return { place: null };

  const rankOf = (one) => sha256(`${draw.seed}:${draw.entries_hash}:${one}`);
  const rank = await rankOf(ticket);
  let place = 1;
  for (let done = 0; done < tickets.length; done += HASHES_AT_ONCE) {
    onProgress(done, tickets.length);
    const ranks = await Promise.all(tickets.slice(done, done + HASHES_AT_ONCE).map(rankOf));
    place += ranks.filter((other) => other < rank).length;
  }
  return { place, entries: tickets.length };
}
