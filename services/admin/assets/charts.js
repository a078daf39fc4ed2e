// A line chart of the last forty seconds, on a canvas.
/* exported Chart */
"use strict";

const POINTS = 40;
const compact = new Intl.NumberFormat([], { notation: "compact", maximumSignificantDigits: 3 });

class Chart {
  // `colours` maps each line's name to one of the style sheet's colours.
  constructor(title, colours, before) {
    const [card, heading, legend] = ["div", "h2", "ul"].map((tag) => document.createElement(tag));
    this.canvas = Object.assign(document.createElement("canvas"), { role: "img", ariaLabel: title });
    this.lines = Object.entries(colours).map(([name, colour]) => {
      const label = legend.appendChild(document.createElement("li"));
      label.style.color = `var(--${colour})`;
      return { name, label, values: [] };
    });
    [card.className, legend.className, heading.textContent] = ["card", "legend", title];
    card.append(heading, legend, this.canvas);
    before.before(card);
  }

  clear() {
    for (const line of this.lines) line.values = [];
  }

  add(readings) {
    for (const line of this.lines) {
      const value = readings[line.name] || 0;
      line.values = [...line.values, value].slice(-POINTS);
      line.label.textContent = `● ${line.name} ${compact.format(value)}`;
    }
    this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.canvas.getContext("2d");
    const style = getComputedStyle(this.canvas);
    const em = parseFloat(style.fontSize);
    const highest = Math.max(2, ...this.lines.flatMap((line) => line.values));
    const magnitude = 10 ** Math.floor(Math.log10(highest));
    const top = Math.ceil(highest / magnitude) * magnitude;
    const left = 2.8 * em;
    const y = (value) => em / 2 + (height - em) * (1 - value / top);

    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `${em * 0.85}px ${style.fontFamily}`, textAlign: "right", textBaseline: "middle", lineJoin: "round" });
    for (const mark of [0, top / 2, top]) {
      pen.fillStyle = style.getPropertyValue("--line");
      pen.fillRect(left, y(mark), width, 1);
      pen.fillStyle = style.getPropertyValue("--muted");
      pen.fillText(compact.format(mark), left - em / 2, y(mark));
    }
    for (const { label, values } of this.lines.toReversed()) {
      pen.beginPath();
      values.forEach((value, at) => pen.lineTo(width - ((values.length - 1 - at) * (width - left)) / (POINTS - 1), y(value)));
      Object.assign(pen, { strokeStyle: getComputedStyle(label).color, lineWidth: em / 6 });
      pen.stroke();
    }
  }
}
