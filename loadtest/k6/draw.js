// Everyone enters a draw, and a tenth win. The winners must be those with the first places.
import { sleep } from "k6";
import { open, schedule, teardown as checkBooks } from "./lib/run.js";
import { admin, buy, newBuyer } from "./lib/shop.js";
export { handleSummary } from "./lib/run.js";

const plan = schedule(500, 10);
export const options = plan.options;
export const setup = () => open("draw", plan.visits / 10, null, { draw_at: new Date(Date.now() + (plan.seconds + 5) * 1000) });

export default function ({ slug }) {
  buy(slug, newBuyer());
}

export function teardown(run) {
  const isServed = () => {
    const { unpaid, stock, waiting } = admin("GET", `sales/${run.slug}/audit?quick=true`).json();
    return unpaid === stock || waiting === 0;
  };
  for (let waited = 0; waited < 60 && !isServed(); waited++) sleep(1);
  checkBooks(run);
}
