// The buy box: state, countdown, sizes, button and orders. `root` is our page, or a shadow root in a shop's.
/* global Account, Orders, Purchase, Sale, Sizes, Words, browserStorage, buyer, clock, readPublic, sleepAbout, write */
/* exported BuyBox */

// What an edit of the sale can change, besides the sizes and the terms.
const EDITABLE = ["title", "price", "photos", "description"];
const termsOf = (page) => JSON.parse(page.getElementById("terms").textContent);

class BuyBox {
  constructor(root) {
    Object.assign(this, { root, sale: new Sale(termsOf(root)), notice: "", state: null });
  }

  find(id) {
    return this.root.getElementById(id);
  }

  async start(onReady) {
    await Promise.all([this.readWords(this.sale.page), this.sale.readStatus()]);
    Object.assign(this, { account: new Account(this), sizes: new Sizes(this), orders: new Orders(this), purchase: new Purchase(this) });
    this.words.formatAllIn(this.root);
    this.find("form").onsubmit = (event) => {
      event.preventDefault();
      this.buy();
    };
    this.find("quantity").oninput = () => this.tell("");
    // Timers are slowed in a tab that is out of sight, and stopped in one that the Back button restores.
    const catchUp = () => {
      this.draw();
      if (!document.hidden) this.sale.readAgain?.();
    };
    document.addEventListener("visibilitychange", catchUp);
    addEventListener("pageshow", (event) => event.persisted && this.orders.read());
    this.tick();
    onReady();
    this.sale.follow(() => this.draw(), (page) => this.showEdits(page));
    this.orders.read().then(() => this.orders.follow());
    if (this.purchase.unanswered) this.buy();
  }

  async readWords({ language, messages_url: url, messages: replaced }) {
    let messages;
    while (!(messages = await readPublic(url, "json", {}))) await sleepAbout(1000);
    this.words = new Words(language, { ...messages, ...replaced }, this.find("box").lang);
  }

  async showEdits(page) {
    const [before, terms] = [this.sale.page, page?.getElementById("box") && termsOf(page)];
    if (!(terms?.version > before.version)) return;
    await this.readWords(terms);
    this.words.formatAllIn(page);
    for (const id of EDITABLE) {
      const [shown, edited] = [this.find(id), page.getElementById(id)];
      if (shown && shown.textContent + shown.querySelector("img")?.src !== edited.textContent + edited.querySelector("img")?.src) shown.replaceWith(edited);
    }
    this.sizes.addFrom(page.getElementById("variants"));
    this.sale.page = terms;
    if (this.root === document) document.title = page.title;
    if (terms.price_minor !== before.price_minor || terms.currency !== before.currency) this.tellOf({ code: "price_changed", ...terms });
    this.draw();
  }

  // Draws again as each second of the countdown ends, so the button lights up at the very moment.
  tick() {
    this.draw();
    const left = this.sale.nextMoment - clock.now();
    setTimeout(() => this.tick(), left > 0 ? Math.min(250, (left % 1000) + 1) : 250);
  }

  // What the button says, and if it can be pressed, whether that joins a line.
  get offer() {
    const { sale, sizes, orders, state } = this;
    const { waiting_list: hasLine, per_buyer_limit: limit, draw_at: drawAt, login_url: loginUrl, demo } = sale.page;
    const isGone = ["all_held", "sold_out"].includes(state) || (state === "open" && sizes.gone.has(sizes.chosen));
    const isShort = state === "open" && this.find("quantity").valueAsNumber > (sale.status.variants[sizes.position(sizes.chosen)] ?? sale.status).available;
    const joins = hasLine && (isGone || isShort);
    if (this.purchase.isUnderWay) return { label: "sending" };
    if (this.purchase.unanswered) return { label: "try_again", wait: false };
    if (state === "scheduled") return { label: drawAt ? "entries_not_open" : "not_open_yet" };
    if (state === "paused" || state === "ended") return { label: `state_${state}` };
    if (orders.unitsClaimed > 0 && (joins || state === "entering" || orders.bestStatus === "waiting")) return { label: orders.bestStatus === "waiting" ? "state_waiting" : "state_sold_out" };
    if (orders.unitsClaimed >= limit) return { label: "limit_reached" };
    if (isGone && !joins) return { label: state === "open" ? "choose_another_size" : `state_${state}` };
    if (sizes.needsChoice) return { label: "choose_size" };
    if (!buyer.current && (loginUrl || !demo)) return { label: "sign_in_first", wait: false };
    return { label: state === "entering" ? "enter" : joins ? "join" : "buy", wait: joins };
  }

  get sentence() {
    const { sale: { page, opensAt }, words, sizes, orders, state } = this;
    const aboutDraw = page.draw_at && words.say("about_draw", { time: words.time(page.draw_at) });
    if (state === "scheduled") {
      const earlyAccess = Date.parse(page.early_opens_at) < opensAt && words.say("about_early_access", { time: words.time(page.early_opens_at) });
      return [earlyAccess, aboutDraw].filter(Boolean).join(" ");
    }
    if (state === "entering") return aboutDraw;
    if (orders.unitsClaimed > 0) return "";
    if (this.offer.label === "join") return words.say("about_waiting_list");
    if (state === "open") return sizes.gone.has(sizes.chosen) ? sizes.offerOthers() : "";
    return words.say(`about_${state}`);
  }

  draw() {
    const { sale, words, orders } = this;
    const { page, status, state, nextMoment } = sale;
    if (this.state !== null && state !== this.state) {
      this.announce(words.say(`state_${state}`));
      if (this.state === "scheduled" || (state === "open" && !this.purchase.isUnderWay)) this.notice = "";
    }
    this.state = state;
    for (const part of [this.account, this.sizes, orders]) part.draw();
    const own = { queued: "reserved", unpaid: "reserved", paid: "paid", waiting: "waiting" }[orders.bestStatus];
    const showsStock = !nextMoment && !["unknown", "ended"].includes(state);
    write(this.find("state"), words.say(`state_${own ?? state}`));
    this.find("box").classList.toggle("has-order", own !== undefined);
    this.find("sale")?.classList.toggle("has-order", own !== undefined);
    write(this.find("countdown"), nextMoment ? words.duration(nextMoment - clock.now()) : "");
    // A cached status may not know of this buyer's own order yet.
    const available = status ? Math.max(0, Math.min(status.available, status.stock - orders.unitsClaimed)) : 0;
    Object.assign(this.find("bar"), { hidden: !showsStock, max: status?.stock || 1, value: available });
    write(this.find("left"), showsStock ? words.say("left", { count: available, stock: status.stock })
      : nextMoment ? words.say(state === "entering" ? "draw_at" : "opens_at", { time: words.time(nextMoment) }) : "");
    write(this.find("limit"), words.say("limit", { count: page.per_buyer_limit }));
    this.find("quantity").max = page.per_buyer_limit;
    this.find("quantity").parentNode.hidden = page.per_buyer_limit === 1;
    if (page.per_buyer_limit === 1) this.find("quantity").value = 1;
    this.find("calendar").hidden = !nextMoment;
    // A button that is `disabled` would lose the focus of someone who waits on it for the opening.
    const { label, wait } = this.offer;
    this.find("form").classList.toggle("nothing-to-choose", ["limit_reached", "state_waiting", "state_ended"].includes(label));
    write(this.find("buy"), words.say(label));
    this.find("buy").setAttribute("aria-disabled", wait === undefined);
    write(this.find("message"), this.notice || this.sentence);
  }

  announce(text) {
    write(this.find("announcement"), text);
  }

  tell(notice) {
    this.notice = notice;
    this.draw();
  }

  tellOf(answer) {
    this.tell(answer.code ? this.purchase.explain(answer) : "");
  }

  async buy() {
    this.draw();
    const { sale, sizes, orders, purchase, offer: { label, wait } } = this;
    const { price_minor, currency, login_url: loginUrl, seed_hash: seedHash } = sale.page;
    if (wait === undefined) return label.startsWith("choose") && sizes.picker.querySelector("input:enabled")?.focus();
    if (!this.find("form").reportValidity()) return;
    if (buyer.offered) return this.find("buyer").focus();
    if (label === "sign_in_first") return loginUrl ? buyer.signIn(loginUrl) : this.tellOf({ code: "unauthorized" });
    purchase.isUnderWay = true;
    this.tell("");
    if (!buyer.current) await buyer.signIn(null);
    const wanted = { quantity: this.find("quantity").valueAsNumber, variant: sizes.chosen, wait, price_minor, currency };
    const answer = buyer.current ? await purchase.send(wanted) : { code: "unavailable" };
    purchase.isUnderWay = false;
    if (answer.code === "sold_out") await sale.readStatus();
    if (answer.code === "limit_reached") orders.read();
    this.draw();
    if (!answer.code) orders.add([answer]);
    if (answer.ticket) browserStorage.set(`seed-hash:${answer.id}`, seedHash);
    this.tellOf(answer);
    if (answer.code) return;
    orders.cards.get(answer.id)?.element.focus({ preventScroll: true });
    if (this.root === document) scrollTo(0, 0);
    orders.cards.get(answer.id)?.element.scrollIntoView({ block: "nearest" });
  }
}
