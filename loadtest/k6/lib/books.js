// Virtual users share only counters. So each adds a number made from what it was told, and the
// teardown subtracts the same number for each row that it finds. The sum must be zero.
import { Counter } from "k6/metrics";

const names = ["accepted", "refused", "replayed", "retried", "written", "pages", "failedPages"];
export const count = Object.fromEntries(names.map((name) => [name, new Counter(name)]));
const difference = new Counter("difference");

function fingerprint(fact, id) {
  return [...(fact + id)].reduce((hash, letter) => (hash * 131 + letter.charCodeAt(0)) % 16777213, 7) + 1;
}

export function told(fact, id) {
  difference.add(fingerprint(fact, id));
}

// In a draw every entry is for one unit, so the first `stock` places win.
export function found({ id, status, variant, ticket, place }, stock) {
  const untouched = ticket && !(place <= stock) ? "waiting" : "unpaid";
  count.written.add(1);
  difference.add(-fingerprint(`ordered ${variant}`, id) - (status === untouched ? 0 : fingerprint(status, id)));
  if (ticket && !place) difference.add(0.25);
}

export function audited({ balanced, queued }) {
  difference.add(balanced && queued === 0 ? 0 : 0.5);
}
