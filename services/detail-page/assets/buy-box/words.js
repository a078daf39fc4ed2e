// Messages, numbers, money and times in the page's language.
/* exported Words */

const RIGHT_TO_LEFT = /[\u0590-\u08ff]/;

class Words {
  // A visitor who reads that language gets their own country's formats.
  constructor(language, messages = {}, messageLanguage = language) {
    this.locale = navigator.language.match(new RegExp(`^${language}-[A-Z]{2}$`))?.[0] ?? language;
    this.messages = messages;
    this.plurals = new Intl.PluralRules(messageLanguage);
    this.numbers = new Intl.NumberFormat(this.locale);
    this.twoDigits = new Intl.NumberFormat(this.locale, { minimumIntegerDigits: 2 });
    this.days = new Intl.NumberFormat(this.locale, { style: "unit", unit: "day", unitDisplay: "narrow" });
    this.times = new Intl.DateTimeFormat(this.locale, { year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" });
  }

  // A message with plural forms chooses one by `count`.
  say(name, values = {}) {
    const forms = this.messages[name];
    const message = typeof forms === "string" ? forms : (forms[this.plurals.select(values.count)] ?? forms.other);
    return message.replace(/\{(\w+)\}/g, (_, key) => {
      const text = typeof values[key] === "number" ? this.numbers.format(values[key]) : values[key];
      // These marks keep a name's own direction from spreading to the sentence around it.
      return RIGHT_TO_LEFT.test(message + text) ? `\u2068${text}\u2069` : text;
    });
  }

  // `amount` is decimal text, with as many decimals as the currency has.
  money(amount, currency) {
    const minimumFractionDigits = amount.split(".")[1]?.length ?? 0;
    return new Intl.NumberFormat(this.locale, { style: "currency", currency, minimumFractionDigits }).format(amount);
  }

  time(time) {
    return this.times.format(new Date(time));
  }

  duration(milliseconds) {
    const seconds = Math.max(0, Math.ceil(milliseconds / 1000));
    const [days, ...rest] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
    const digits = rest.slice(seconds < 3600 ? 1 : 0).map((part) => this.twoDigits.format(part)).join(":");
    return days ? `${this.days.format(days)} ${digits}` : digits;
  }

  // The server writes prices and times plainly, since its page is the same for everyone.
  formatAllIn(root) {
    for (const time of root.querySelectorAll("time")) time.textContent = this.time(time.dateTime);
    for (const price of root.querySelectorAll("data")) price.textContent = this.money(price.value, price.dataset.currency);
  }
}
