// The journey for half an hour, with stock that lasts.
import { open, schedule } from "./lib/run.js";
import { journey } from "./lib/shop.js";
export { handleSummary, teardown } from "./lib/run.js";

const plan = schedule(50, 1800);
export const options = plan.options;
export const setup = () => open("soak", plan.visits);

export default function ({ slug }) {
  journey(slug);
}
