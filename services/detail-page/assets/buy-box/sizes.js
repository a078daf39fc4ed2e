// The size picker. A sale without variants has an empty one, and needs no choice.
/* global browserStorage */
/* exported Sizes */

const SIZES_NAMED = 8;

class Sizes {
  // The choice survives a sign-in or a reload, so that it can be made before the opening.
  constructor(box) {
    const key = `size:${box.sale.page.slug}`;
    Object.assign(this, { box, picker: box.find("variants"), gone: new Set() });
    const earlier = browserStorage.get(key);
    for (const input of this.inputs) input.checked = input.checked || input.value === earlier;
    this.picker.onchange = () => {
      browserStorage.set(key, this.chosen);
      box.tell("");
    };
  }

  get inputs() {
    return [...this.picker.querySelectorAll("input")];
  }

  get chosen() {
    return this.picker.querySelector(":checked")?.value;
  }

  get needsChoice() {
    return !this.picker.hidden && this.chosen === undefined;
  }

  position(id) {
    return Math.max(0, this.inputs.findIndex((input) => input.value === id));
  }

  label(id) {
    return this.inputs.find((input) => input.value === id)?.nextSibling.textContent ?? id;
  }

  // The shop can add sizes while the page is open.
  addFrom(newPicker) {
    this.picker.append(...[...newPicker.querySelectorAll("label")].slice(this.inputs.length));
  }

  // Every size can be entered for in a draw, and waited for in a line.
  draw() {
    const { sale, words } = this.box;
    const awaitsDraw = sale.page.draw_at && ["scheduled", "entering"].includes(sale.state);
    const counted = awaitsDraw || sale.isOutOfReach ? [] : (sale.status?.variants ?? []);
    this.gone = new Set(counted.filter(({ available }) => available === 0).map(({ id }) => id));
    for (const input of this.inputs) {
      const isGone = this.gone.has(input.value);
      input.parentNode.classList.toggle("gone", isGone);
      input.disabled = isGone && !input.checked && !sale.page.waiting_list && !input.matches(":focus");
      if (isGone) input.setAttribute("aria-label", words.say("size_sold_out", { size: input.nextSibling.textContent }));
      else input.removeAttribute("aria-label");
    }
  }

  // For a buyer whose size is gone.
  offerOthers() {
    const { words } = this.box;
    const others = this.inputs.filter((input) => !input.checked && !this.gone.has(input.value)).map((input) => input.nextSibling.textContent);
    const sizes = others.slice(0, SIZES_NAMED).concat(others.length > SIZES_NAMED ? ["…"] : []).join(", ");
    const soldOut = words.say("size_sold_out", { size: this.label(this.chosen) });
    return others.length ? `${soldOut} ${words.say("other_sizes", { sizes })}` : soldOut;
  }
}
