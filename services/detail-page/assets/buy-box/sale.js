// One sale as the page knows it: its terms, from the page itself, and its status.
/* global buyer, clock, readPublic, sleep, sleepAbout */
/* exported Sale, readPage */

// The crowd's uncached requests for the time are spread over so long before the opening.
const MEASURE_CLOCK_WITHIN = 120000;

async function readPage(slug) {
  const html = await readPublic(`/sales/${encodeURIComponent(slug)}`, "text");
  return html && new DOMParser().parseFromString(html, "text/html");
}

class Sale {
  constructor(page) {
    this.page = page;
    this.path = `/api/sales/${page.slug}`;
    // The last one that arrived, and whether any has failed since.
    this.status = null;
    this.isOutOfReach = false;
    this.measureClockAhead = MEASURE_CLOCK_WITHIN * (0.25 + Math.random() * 0.75);
  }

  get canSignIn() {
    return this.page.demo || this.page.login_url !== undefined;
  }

  // For this buyer.
  get opensAt() {
    const { early_group: group, early_opens_at: early, opens_at: usual } = this.page;
    return Date.parse(group && buyer.current?.groups.includes(group) ? early : usual);
  }

  // The status may be a second old, so the clock decides when one state gives way to the next.
  get state() {
    const { status, page } = this;
    if (!status) return "unknown";
    if (status.state === "ended" || clock.now() >= Date.parse(page.closes_at)) return "ended";
    if (clock.now() < this.opensAt) return status.state === "paused" ? "paused" : "scheduled";
    if (status.state === "paused" && !this.isOutOfReach) return "paused";
    if (clock.now() < Date.parse(page.draw_at)) return "entering";
    if (this.isOutOfReach) return "unknown";
    return status.available > 0 ? "open" : status.state === "sold_out" ? "sold_out" : "all_held";
  }

  // When the countdown ends, if there is one.
  get nextMoment() {
    return { scheduled: this.opensAt, entering: Date.parse(this.page.draw_at) }[this.state];
  }

  async readStatus() {
    const status = await readPublic(`${this.path}/status`, "json", undefined, 4000);
    this.isOutOfReach = !status;
    if (!status) return;
    this.status = status;
    clock.saw(status.now);
  }

  // `onPage` gets the page of each newer version. A cache may answer with the old one for a while.
  async follow(onStatus, onPage) {
    for (;;) {
      await this.readStatus();
      onStatus();
      if (this.status?.version > this.page.version) await onPage(await readPage(this.page.slug));
      if (!clock.isExact && this.state === "scheduled" && this.opensAt - clock.now() < this.measureClockAhead) await clock.measure(this.page.slug);
      const pause = document.hidden || this.state === "ended" ? sleep(5000) : sleepAbout(1000);
      await Promise.race([pause, new Promise((wake) => (this.readAgain = wake))]);
    }
  }
}
