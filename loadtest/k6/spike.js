// The opening: everyone buys at once, and few win.
import { open, schedule } from "./lib/run.js";
import { buy, newBuyer } from "./lib/shop.js";
export { handleSummary, teardown } from "./lib/run.js";

export const { options } = schedule(2000, 10, [1, 1, 0.3, 0.1]);
export const setup = () => open("spike", 1000);

export default function ({ slug }) {
  buy(slug, newBuyer());
}
