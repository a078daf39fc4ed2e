// Buyers look, buy, and pay or cancel, until the stock is gone.
import { open, schedule } from "./lib/run.js";
import { journey } from "./lib/shop.js";
export { handleSummary, teardown } from "./lib/run.js";

const plan = schedule(100, 20);
export const options = plan.options;
export const setup = () => open("journey", plan.visits * 0.5);

export default function ({ slug }) {
  journey(slug);
}
