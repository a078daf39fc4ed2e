// The buyer's orders in one sale. They are read again only when one may have changed.
/* global OrderCard, buyer, sleepAbout */
/* exported Orders */

const CLAIMS_UNITS = ["queued", "unpaid", "paid", "waiting"];
// After a draw or a close, everyone in line has news at once. Together they ask about this fast.
const READS_PER_SECOND = 5000;
const LONGEST_PAUSE = 30000;

class Orders {
  constructor(box) {
    Object.assign(this, { box, cards: new Map(), owner: undefined, needsReading: false, readAt: 0, pause: 0, delay: Math.random() });
  }

  get all() {
    return [...this.cards.values()].map((card) => card.order);
  }

  get unitsClaimed() {
    return this.all.filter((order) => CLAIMS_UNITS.includes(order.status)).reduce((units, order) => units + order.quantity - order.refunded_quantity, 0);
  }

  // What the buyer has that matters most.
  get bestStatus() {
    return ["unpaid", "queued", "paid", "waiting"].find((status) => this.all.some((order) => order.status === status));
  }

  lineOf(order) {
    return this.box.sale.status?.lines[this.box.sizes.position(order.variant)];
  }

  // Answers can overtake each other, so an order is never dropped, nor taken back to "queued".
  add(orders) {
    for (const order of orders.filter((one) => one.buyer === this.owner)) {
      const card = this.cards.get(order.id) ?? new OrderCard(this.box, order);
      if (order.status !== "queued") card.order = order;
      if (!this.cards.has(order.id)) this.box.find("orders").prepend(card.element);
      this.cards.set(order.id, card);
    }
    this.pause = 0;
  }

  async read() {
    if (!buyer.current) return;
    const [before, pause] = [JSON.stringify(this.all), this.pause];
    const { items } = await buyer.send(`${this.box.sale.path}/orders/list`);
    if (items) this.add(items);
    if (JSON.stringify(this.all) === before) this.pause = Math.min(LONGEST_PAUSE, pause * 2 + 300);
    Object.assign(this, { needsReading: !items, readAt: performance.now() });
    this.box.draw();
  }

  // Whether the cached status says that this waiting order may have changed.
  mayHaveMoved(order) {
    const { status, state } = this.box.sale;
    if (!status) return false;
    if (this.lineOf(order)?.served_turns[order.quantity] >= order.turn) return true;
    // An order that joins a line gets its turn in a moment, and an entry gets it in the draw.
    if (order.turn === undefined && !order.ticket) return true;
    const isNewsForAll = state === "ended" || (order.turn === undefined && status.drawn);
    this.newsSince = isNewsForAll ? (this.newsSince ?? performance.now()) : undefined;
    return performance.now() - this.newsSince >= (this.delay * status.waiting * 1000) / READS_PER_SECOND;
  }

  get isDue() {
    const age = performance.now() - this.readAt;
    const has = (status, test = () => true) => this.all.some((order) => order.status === status && test(order));
    if (has("unpaid") && !document.hidden && age > 3000) return true;
    return age > this.pause && (this.needsReading || has("queued") || has("waiting", (order) => this.mayHaveMoved(order)));
  }

  async follow() {
    for (;;) {
      await sleepAbout(400);
      if (this.isDue) await this.read();
    }
  }

  // A token that expires leaves the orders in sight. Signing out, or in as another, does not.
  draw() {
    const owner = buyer.current?.id ?? (buyer.hasExpired ? this.owner : undefined);
    if (owner !== this.owner) {
      this.cards.forEach((card) => card.element.remove());
      Object.assign(this, { owner, cards: new Map(), needsReading: owner !== undefined, pause: 0 });
    }
    this.cards.forEach((card) => card.draw());
  }
}
