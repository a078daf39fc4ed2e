// The clock that opens the sale. The device's own may be wrong by any amount.
/* global readPublic */
/* exported clock */

const clock = {
  offset: -Infinity,
  isExact: false,

  get isKnown() {
    return Number.isFinite(this.offset);
  },

  now() {
    return this.isKnown ? performance.now() + this.offset : Date.now();
  },

  // Every stamp is from the past, and a cache makes it older, so the latest one is the truest.
  saw(stamp) {
    const offset = Date.parse(stamp) - performance.now();
    // The device has slept, and its timer with it.
    if (offset > this.offset + 500) this.isExact = false;
    this.offset = Math.max(this.offset, offset);
  },

  // A cached status can be a second old. These answers come from no cache.
  async measure(slug) {
    let offset = -Infinity;
    for (let samples = 0; samples < 3; samples++) {
      const answer = await readPublic(`/api/sales/${slug}/time`, "json", { method: "POST" });
      if (!answer) return;
      offset = Math.max(offset, Date.parse(answer.now) - performance.now());
    }
    Object.assign(this, { offset, isExact: true });
  },
};
