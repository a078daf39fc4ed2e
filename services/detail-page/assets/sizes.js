// The size picker. A sale without variants has an empty one, and needs no choice.
/* exported sizes */
"use strict";

const sizes = {
  picker: document.getElementById("variants"),
  left: new Map(),

  get inputs() {
    return [...this.picker.querySelectorAll("input")];
  },

  get chosen() {
    return this.inputs.find((input) => input.checked)?.value;
  },

  get needsChoice() {
    return this.inputs.length > 0 && this.chosen === undefined;
  },

  label(id) {
    return this.inputs.find((input) => input.value === id)?.nextSibling.textContent ?? id;
  },

  isGone(id) {
    return this.left.get(id) === 0;
  },

  // The choice survives a sign-in or a reload, so that it can be made before the opening.
  remember(slug, onChange) {
    const earlier = sessionStorage.getItem(`size:${slug}`);
    for (const input of this.inputs) input.checked ||= input.value === earlier;
    this.picker.addEventListener("change", () => {
      sessionStorage.setItem(`size:${slug}`, this.chosen);
      onChange();
    });
  },

  // The shop can add sizes while the page is open.
  add(variants) {
    for (const { id, label } of variants.slice(this.inputs.length)) {
      const choice = this.picker.querySelector("label").cloneNode(true);
      Object.assign(choice.firstChild, { value: id, checked: false });
      choice.lastChild.textContent = label;
      this.picker.append(choice);
    }
  },

  show(variants = []) {
    this.left = new Map(variants.map(({ id, available }) => [id, available]));
    for (const input of this.inputs) {
      const gone = this.isGone(input.value);
      input.parentNode.classList.toggle("gone", gone);
      input.disabled = gone && !input.checked;
      if (gone) input.setAttribute("aria-label", `${this.label(input.value)}, sold out`);
      else input.removeAttribute("aria-label");
    }
  },

  // For a buyer whose size is gone, or has too few units for them.
  offerOthers(what) {
    const others = this.inputs.filter((input) => !input.checked && !this.isGone(input.value));
    const named = others.slice(0, 8).map((input) => this.label(input.value)).join(", ");
    const offer = others.length ? ` Still available: ${named}${others.length > 8 ? " and more" : ""}.` : "";
    return `${this.label(this.chosen)} ${what}.${offer}`;
  },
};
