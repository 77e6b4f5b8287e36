// Axes and curves in an SVG element. Coordinates are fractions of the plot's area, with y upwards.

import { clamp, createShape } from "./dom.js";

const MARGIN = { left: 48, right: 14, top: 9, bottom: 20 };
const TICKS = [0, 0.25, 0.5, 0.75, 1];

export class Plot {
  /** @type {SVGElement[]} */
  #shapes = [];

  /** @param {SVGSVGElement} element */
  constructor(element) {
    this.element = element;
    this.width = element.clientWidth - MARGIN.left - MARGIN.right;
    this.height = element.clientHeight - MARGIN.top - MARGIN.bottom;
  }

  /** @param {number} x @param {number} y */
  toPixels(x, y) {
    return [
      MARGIN.left + clamp(x, 0, 1) * this.width,
      MARGIN.top + (1 - clamp(y, 0, 1)) * this.height,
    ];
  }

  /** @param {MouseEvent} event */
  locate({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    const x = (clientX - left - MARGIN.left) / this.width;
    return [clamp(x, 0, 1), clamp(1 - (clientY - top - MARGIN.top) / this.height, 0, 1)];
  }

  /** @param {Parameters<typeof createShape>} shape */
  add(...shape) {
    this.#shapes.push(createShape(...shape));
  }

  /** @param {string} className @param {number[]} from @param {number[]} to */
  addLine(className, from, to) {
    const [x1, y1] = this.toPixels(from[0], from[1]);
    const [x2, y2] = this.toPixels(to[0], to[1]);
    this.add("line", { class: className, x1, y1, x2, y2 });
  }

  /** @param {number[]} color @param {number[]} corner @param {number[]} opposite */
  addTint(color, corner, opposite) {
    const [x, bottom] = this.toPixels(corner[0], corner[1]);
    const [right, y] = this.toPixels(opposite[0], opposite[1]);
    this.add("rect", {
      x,
      y,
      width: Math.max(right - x, 0),
      height: Math.max(bottom - y, 0),
      fill: `rgb(${color})`,
      opacity: 0.22,
    });
  }

  /** @param {(fraction: number) => string} formatX @param {(fraction: number) => string} formatY */
  addAxes(formatX, formatY) {
    for (const tick of TICKS) {
      const [x, bottom] = this.toPixels(tick, 0);
      const [left, y] = this.toPixels(0, tick);
      this.addLine("grid", [0, tick], [1, tick]);
      this.add(
        "text",
        { x, y: bottom + 15, "text-anchor": tick === 1 ? "end" : "middle" },
        formatX(tick),
      );
      this.add("text", { x: left - 6, y: y + 4, "text-anchor": "end" }, formatY(tick));
    }
  }

  /** A point with NaN leaves a gap. @param {string} className @param {number[][]} points */
  addCurve(className, points) {
    const commands = points.map(([x, y], index) => {
      const command = index === 0 || Number.isNaN(points[index - 1][1]) ? "M" : "L";
      return Number.isNaN(y) ? "" : command + this.toPixels(x, y).map((pixel) => pixel.toFixed(1));
    });
    this.add("path", { class: className, d: commands.join("") });
  }

  /** @param {number} index @param {string} label @param {number[]} position */
  addHandle(index, label, [x, y]) {
    const [cx, cy] = this.toPixels(x, y);
    this.add("circle", {
      class: "handle",
      cx,
      cy,
      r: 6,
      tabindex: 0,
      role: "button",
      "aria-label": label,
      "data-index": index,
    });
  }

  /** Replaces the element's contents, and keeps the focus on its handle. */
  show() {
    const focused = this.element.querySelector(":focus")?.getAttribute("data-index");
    this.element.replaceChildren(...this.#shapes);
    this.#shapes.find((shape) => focused && shape.dataset.index === focused)?.focus();
  }
}
