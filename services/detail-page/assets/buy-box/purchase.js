// One purchase: sending it until there is an answer, and putting a refusal into words.
/* global buyer, sleepAbout, tabStorage */
/* exported Purchase */

const NO_ANSWER = ["unavailable", "overloaded", "rate_limited"];
const MOST_TRIES = 6;

class Purchase {
  constructor(box) {
    Object.assign(this, { box, isUnderWay: false });
  }

  get storageKey() {
    return `purchase:${this.box.sale.page.slug}:${buyer.current?.id}`;
  }

  get unanswered() {
    return tabStorage.get(this.storageKey);
  }

  // The key is kept until the service has said yes or no, so no retry can buy twice.
  async send(wanted) {
    const { storageKey, box } = this;
    const { key, body } = this.unanswered ?? { body: wanted, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    tabStorage.set(storageKey, { key, body });
    for (let tries = 1; ; tries++) {
      const answer = await buyer.send(`${box.sale.path}/orders`, body, key);
      const isUnknown = NO_ANSWER.includes(answer.code);
      if (!isUnknown && answer.code !== "unauthorized") tabStorage.set(storageKey, null);
      if (!isUnknown || tries === MOST_TRIES || storageKey !== this.storageKey) return answer;
      box.tell(box.words.say("still_trying"));
      await sleepAbout(1000 + 1000 * tries);
    }
  }

  explain({ code, limit, held, available, price, currency }) {
    const { words, sale, sizes } = this.box;
    switch (code) {
      case "sold_out":
        if (available > 0) return words.say("too_few_left", { count: available });
        return sizes.chosen === undefined ? words.say("just_sold_out") : sizes.offerOthers();
      case "limit_reached": {
        const wanted = this.box.find("quantity").valueAsNumber;
        if (held >= limit) return words.say("at_limit", { count: limit });
        if (held + wanted > limit) return words.say("over_limit", { limit, held, count: limit - held });
        return words.say(held > 0 && sale.page.waiting_list ? "one_place_only" : "too_many_lapses");
      }
      case "price_changed":
        return words.say("price_changed", { price: words.money(price, currency) });
      case "not_open":
        return words.say("not_open", { time: words.time(sale.opensAt) });
      case "unauthorized":
        return words.say(sale.canSignIn ? "sign_in_ended" : "sign_in_at_shop");
      case "paused":
      case "ended":
        return words.say(`about_${code}`);
      default:
        return words.say(["list_full", "wrong_status", "not_found", "invalid_request", "blocked"].includes(code) ? code : "no_answer");
    }
  }
}
