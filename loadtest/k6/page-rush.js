// Everyone refreshes the page, and one in a hundred buys.
import { open, schedule } from "./lib/run.js";
import { buy, look, newBuyer } from "./lib/shop.js";
export { handleSummary, teardown } from "./lib/run.js";

export const { options } = schedule(1000, 10);
export const setup = () => open("page-rush", 50);

export default function ({ slug }) {
  look(slug);
  if (Math.random() < 0.01) buy(slug, newBuyer());
}
