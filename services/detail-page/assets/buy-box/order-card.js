// One order. Its elements stay while their text changes, so the keyboard's focus stays too.
/* global browserStorage, buyer, clock, element, recomputePlace, write */
/* exported OrderCard */

class OrderCard {
  constructor(box, order) {
    Object.assign(this, { box, order });
    this.parts = {
      heading: element("h2", {}),
      // A timer is not read out unless the visitor goes to it.
      progress: element("p", {}),
      details: element("p", { className: "small" }),
      numbers: element("p", { className: "small numbers" }),
      pay: element("button", { className: "pay", onclick: () => this.pay() }),
      cancel: element("button", { className: "cancel link", onclick: () => this.post(`${box.sale.path}/orders/${order.id}/cancel`) }),
      check: element("button", { className: "check link", onclick: () => this.check() }),
      verdict: element("p", { className: "small verdict" }),
    };
    const { heading, progress, details, numbers, pay, cancel, check, verdict } = this.parts;
    progress.setAttribute("role", "timer");
    this.element = element("li", { tabIndex: -1 }, heading, progress, details, element("div", { className: "actions" }, pay, check, cancel), verdict, numbers);
  }

  async post(path) {
    this.box.tellOf(await buyer.send(path));
    await this.box.orders.read();
  }

  pay() {
    const { slug, checkout_url: checkout } = this.box.sale.page;
    if (checkout) buyer.leaveFor(checkout, { sale: slug, order: this.order.id });
    else this.post(`/api/demo/sales/${slug}/orders/${this.order.id}/pay`);
  }

  async check() {
    const { sale, words } = this.box;
    const show = (name, values) => write(this.parts.verdict, words.say(name, values));
    // Browsers offer SHA-256 only to pages that come over HTTPS.
    const result = crypto.subtle && (await recomputePlace(sale.path, this.order.ticket, browserStorage.get(`seed-hash:${this.order.id}`), (done, count) => show("checking", { done, count })));
    if (!result) show(crypto.subtle ? "check_unavailable" : "check_needs_https");
    else show(result.place === this.order.place ? "check_holds" : "check_fails", { place: result.place, count: result.entries });
    this.box.announce(this.parts.verdict.textContent);
  }

  get headingName() {
    const { status, ticket, place } = this.order;
    if (status === "waiting" && ticket && !place) return "order_entered";
    return status === "unpaid" && ticket ? "order_won" : `order_${status}`;
  }

  get progress() {
    const { order, box: { words, sale, orders } } = this;
    if (order.status === "unpaid") return words.say("pay_within", { duration: words.duration(Date.parse(order.pay_by) - clock.now()) });
    if (order.status !== "waiting") return "";
    if (order.ticket && !order.place) return words.say(sale.state === "entering" ? "keep_waiting" : "drawing");
    const turnsAhead = order.turn - orders.lineOf(order)?.first_turn;
    const count = Math.max(0, turnsAhead < order.ahead ? turnsAhead : (order.ahead ?? 0));
    return count ? words.say("ahead", { count }) : words.say("first_in_line");
  }

  draw() {
    const { order, parts, box } = this;
    const { words, sale: { page } } = box;
    const sayIf = (applies, name, values) => (applies ? words.say(name, values) : "");
    const join = (...texts) => texts.filter(Boolean).join(" · ");
    const [heading, hadFocus] = [words.say(this.headingName), this.element.matches(":focus-within")];
    if (parts.heading.textContent && parts.heading.textContent !== heading) box.announce(heading);
    this.element.className = order.status;
    write(parts.heading, heading);
    write(parts.progress, this.progress);
    write(parts.details, join(order.variant !== null && box.sizes.label(order.variant), words.say("units", { count: order.quantity }), words.money(order.total, order.currency),
      sayIf(order.status === "paid" && order.refunded_quantity, "partly_refunded", { count: order.refunded_quantity })));
    write(parts.numbers, join(sayIf(order.place, "place", order), sayIf(order.ticket, "ticket", order), words.say("order_id", order)));
    write(parts.pay, sayIf(order.status === "unpaid" && (page.demo || page.checkout_url), "pay"));
    write(parts.check, sayIf(order.place, "check"));
    write(parts.cancel, sayIf(order.status === "unpaid", "cancel") || sayIf(order.status === "waiting", order.ticket && !order.place ? "leave_draw" : "leave_line"));
    if (hadFocus && !this.element.matches(":focus") && !this.element.querySelector(":focus:not([hidden])")) this.element.focus();
  }
}
