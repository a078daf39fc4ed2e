// Starts the box on our own page, and in each <seckill-buy-box sale="…"> of a shop's.
/* global BuyBox, Words, addressOf, buyer, readPage, sleepAbout */

// The box comes from the sale's own page, so both always show the same.
class EmbeddedBuyBox extends HTMLElement {
  async connectedCallback() {
    if (this.shadowRoot) return;
    // Until it is ready, the element shows what the shop wrote inside it.
    const root = this.attachShadow({ mode: "open" });
    const fallback = root.appendChild(document.createElement("slot"));
    let page;
    while (!(page = await readPage(this.getAttribute("sale")))) await sleepAbout(5000);
    const [box, style, accent] = ["box", "box-style", "accent"].map((id) => page.getElementById(id));
    for (const link of [style, box.querySelector("#calendar")]) link.href = addressOf(link.getAttribute("href"));
    const styled = new Promise((done) => (style.onload = style.onerror = done));
    box.hidden = true;
    root.append(...[style, accent, box].filter(Boolean));
    await styled;
    new BuyBox(root).start(() => {
      fallback.remove();
      box.hidden = false;
    });
  }
}

if (!customElements.get("seckill-buy-box")) {
  buyer.takeTokenFromAddress();
  addEventListener("hashchange", () => buyer.takeTokenFromAddress());
  customElements.define("seckill-buy-box", EmbeddedBuyBox);
}
if (document.currentScript.hasAttribute("data-storefront")) {
  const reveal = () => document.body.classList.add("ready");
  if (document.getElementById("box")) {
    new BuyBox(document).start(reveal);
  } else {
    new Words(document.documentElement.lang).formatAllIn(document);
    reveal();
  }
}
