// The journey on a sale with twelve sizes, of which the first ones run out first.
import { open, schedule } from "./lib/run.js";
import { journey } from "./lib/shop.js";
export { handleSummary, teardown } from "./lib/run.js";

const SIZES = Array.from({ length: 12 }, (_, at) => String(36 + at));
const plan = schedule(100, 20);
export const options = plan.options;
export const setup = () => open("sizes", (plan.visits * 0.5) / SIZES.length, SIZES);

export default function ({ slug }) {
  journey(slug, SIZES[Math.floor(Math.random() ** 2 * SIZES.length)]);
}
