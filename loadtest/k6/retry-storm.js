// Every winner sends the purchase five times, and must get one order.
import { open, schedule } from "./lib/run.js";
import { buy, newBuyer } from "./lib/shop.js";
export { handleSummary, teardown } from "./lib/run.js";

const plan = schedule(300, 10);
export const options = plan.options;
export const setup = () => open("retry-storm", plan.visits * 0.8);

export default function ({ slug }) {
  buy(slug, newBuyer(), 5);
}
