// The sorted heights and the histogram, on which targets are also edited.

/** @import { Frame } from "./server.js" */
/** @import { State, Store } from "./store.js" */
import { clamp, findElement, formatHeight, lerp, normalize, round, trackDrag } from "./dom.js";
import { Plot } from "./plot.js";
import { createTint, invert } from "./shading.js";

const BIN_COUNT = 48;
const MIN_DRAWN_WEIGHTS = 32;
const DRAWN_SCALE = 100;
/** The least distance between neighbouring handles, and the step of an arrow key. */
const MIN_SPACING = 0.005;
const KEY_STEP = 0.01;
/** @type {Record<string, number[]>} */
const KEY_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, 1],
  ArrowDown: [0, -1],
};
/** @type {Record<string, string[]>} */
const HINTS = {
  bands: ["Drag a point to set a share and a top", "Drag a threshold"],
  curve: ["Click to add a handle, double-click to remove it", ""],
  histogram: ["", "Draw the distribution here"],
};

/** Each bin's share over the mean share. @param {number[]} sorted @param {number[]} window */
function computeDensities(sorted, window) {
  /** @param {number} edge */
  const getShareBelow = (edge) =>
    edge === BIN_COUNT
      ? invert(sorted, window[1] + 1e-6)
      : invert(sorted, lerp(window, edge / BIN_COUNT));
  return Array.from(
    { length: BIN_COUNT },
    (_, bin) => (getShareBelow(bin + 1) - getShareBelow(bin)) * BIN_COUNT,
  );
}

/** The outline of bars of equal width. @param {number[]} values @param {number} scale */
function toSteps(values, scale) {
  const tops = values.flatMap((value, bin) =>
    [bin, bin + 1].map((edge) => [edge / values.length, value / scale]),
  );
  return [[0, 0], ...tops, [1, 0]];
}

/** Empty if the text names a file. @param {State} state */
function parseWeights({ targets }) {
  const weights = targets.histogram.split(/[,;]/).map(Number);
  return weights.every((weight) => weight >= 0) ? weights : [];
}

export class Charts {
  /** @type {SVGSVGElement} */
  #sorted = findElement("#sorted-chart");
  /** @type {SVGSVGElement} */
  #histogram = findElement("#histogram-chart");
  /** @type {Frame | null} */
  #frame = null;
  #store;

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    for (const chart of [this.#sorted, this.#histogram]) {
      chart.onpointerdown = (event) => this.#startDrag(chart, event);
      chart.onkeydown = (event) => this.#handleKey(chart, event);
      chart.onkeyup = () => store.endGesture();
    }
    this.#sorted.ondblclick = (event) => this.#removeHandle(this.#findHandle(this.#sorted, event));
    new ResizeObserver(() => this.#draw()).observe(this.#sorted);
  }

  /** @param {Frame} frame */
  show(frame) {
    this.#frame = frame;
    this.#draw();
  }

  /** Each handle's cumulative share and height, as a fraction of the window. */
  #listHandles() {
    const { kind, targets } = this.#store.state;
    const { bands = [], window = [0, 1], range = [0, 1] } = this.#frame ?? {};
    if (kind === "bands") {
      let share = 0;
      return bands.slice(0, -1).map(({ asked, top }) => {
        share += asked;
        return [share, normalize(window, top)];
      });
    }
    const handles = (kind === "curve" ? targets.curve.split(/[,;]/) : []).map((text) => {
      const [percent, height = ""] = text.trim().split(":");
      const value = Number.parseFloat(height) / (height.endsWith("%") ? 100 : 1);
      return [
        Number.parseFloat(percent) / 100,
        /m$/i.test(height) ? normalize(window, normalize(range, value)) : value,
      ];
    });
    return handles.filter((handle) => handle.every(Number.isFinite));
  }

  /** @param {number[][]} handles @param {unknown} gesture */
  #setCurve(handles, gesture) {
    const text = handles
      .map(([share, height]) => `${round(100 * share, 1)}:${round(height, 3)}`)
      .join(",");
    this.#store.update((state) => Object.assign(state.targets, { curve: text }), gesture);
  }

  /**
   * Moves a handle, but not past its neighbours.
   * @param {number} index
   * @param {(number | null)[]} position `null` keeps that coordinate.
   * @param {unknown} gesture
   */
  #moveHandle(index, position, gesture) {
    const handles = this.#listHandles();
    const frame = this.#frame;
    const isCurve = this.#store.state.kind === "curve";
    if (!frame || !handles[index]) {
      return;
    }
    const [share, height] = position.map((value, axis) => {
      const low = index > 0 ? handles[index - 1][axis] + MIN_SPACING : isCurve ? 0 : MIN_SPACING;
      const high = handles[index + 1]?.[axis] ?? (isCurve ? 1 + MIN_SPACING : 1);
      return value === null ? handles[index][axis] : clamp(value, low, high - MIN_SPACING);
    });
    if (isCurve) {
      return this.#setCurve(handles.with(index, [share, height]), gesture);
    }
    this.#store.update(({ bands }) => {
      const band = bands[index];
      if (position[1] !== null) {
        const metres = formatHeight(lerp(frame.range, lerp(frame.window, height)), frame.range);
        band.top =
          /m$/i.test(band.top) && frame.unit === "m" ? `${metres}m` : String(round(height, 3));
      }
      if (position[0] !== null && bands.length === frame.bands.length) {
        const percents = frame.bands.map(({ asked }) => 100 * asked);
        const change = round(100 * share, 1) - 100 * handles[index][0];
        percents[index] += change;
        percents[index + 1] -= change;
        for (const [other, percent] of percents.entries()) {
          bands[other].share = String(round(percent, 2));
        }
      }
    }, gesture);
  }

  /** @param {number} index */
  #removeHandle(index) {
    const handles = this.#listHandles();
    if (this.#store.state.kind === "curve" && index >= 0 && handles.length > 1) {
      this.#setCurve(handles.toSpliced(index, 1), null);
    }
  }

  /** The index of the handle under the pointer, or -1. @param {SVGSVGElement} chart @param {MouseEvent} event */
  #findHandle(chart, event) {
    const GRAB_PIXELS = 12;
    const plot = new Plot(chart);
    const [x, y] = plot.locate(event);
    const distances = this.#listHandles().map(([share, height]) => {
      return chart === this.#sorted
        ? Math.hypot((x - share) * plot.width, (y - height) * plot.height)
        : Math.abs(x - height) * plot.width;
    });
    return distances.indexOf(Math.min(...distances, GRAB_PIXELS));
  }

  /** @param {SVGSVGElement} chart @param {PointerEvent} start */
  #startDrag(chart, start) {
    const { kind } = this.#store.state;
    const plot = new Plot(chart);
    const isSorted = chart === this.#sorted;
    if (!HINTS[kind]?.[isSorted ? 0 : 1]) {
      return;
    }
    if (kind === "histogram") {
      return this.#startDrawing(plot, start);
    }
    let index = this.#findHandle(chart, start);
    if (index < 0 && kind === "curve") {
      const position = plot.locate(start);
      const handles = this.#listHandles();
      index = handles.filter(([share]) => share < position[0]).length;
      this.#setCurve(handles.toSpliced(index, 0, position), start);
      this.#moveHandle(index, position, start);
    }
    trackDrag(chart, start, (event) => {
      const [x, y] = plot.locate(event);
      this.#moveHandle(index, isSorted ? [x, y] : [null, x], start);
    });
  }

  /** @param {Plot} plot @param {PointerEvent} start */
  #startDrawing(plot, start) {
    const typed = parseWeights(this.#store.state);
    const current =
      typed.length > 0 || !this.#frame
        ? typed
        : computeDensities(this.#frame.sortedAfter, this.#frame.window);
    const scale = Math.max(...current) / DRAWN_SCALE;
    const repeatCount = Math.ceil(MIN_DRAWN_WEIGHTS / current.length);
    const weights = current.flatMap((weight) =>
      Array(repeatCount).fill(this.#isDrawn(typed) ? weight : weight / scale),
    );
    let previous = plot.locate(start);
    /** @param {PointerEvent} event */
    const drawTo = (event) => {
      const position = plot.locate(event);
      const [from, to] = [previous, position].map(([x]) =>
        Math.min(Math.floor(x * weights.length), weights.length - 1),
      );
      for (let bin = Math.min(from, to); bin <= Math.max(from, to); bin++) {
        weights[bin] =
          DRAWN_SCALE *
          lerp([previous[1], position[1]], from === to ? 1 : normalize([from, to], bin));
      }
      previous = position;
      const text = weights.map((weight) => round(weight, 1)).join(",");
      this.#store.update((state) => Object.assign(state.targets, { histogram: text }), start);
    };
    drawTo(start);
    trackDrag(plot.element, start, drawTo);
  }

  /** Whether weights are on the chart's own scale, which stays fixed while drawing. @param {number[]} weights */
  #isDrawn(weights) {
    const largest = Math.max(...weights);
    return (
      largest <= DRAWN_SCALE &&
      (weights.length >= MIN_DRAWN_WEIGHTS ? largest > 1 : largest > DRAWN_SCALE / 2)
    );
  }

  /** @param {SVGSVGElement} chart @param {KeyboardEvent} event */
  #handleKey(chart, event) {
    const index = Number(/** @type {SVGElement} */ (event.target).dataset.index);
    const handle = this.#listHandles()[index];
    const direction = KEY_DIRECTIONS[event.key];
    if (handle && direction) {
      const steps = chart === this.#sorted ? direction : [0, direction[0]];
      this.#moveHandle(
        index,
        steps.map((step, axis) => (step ? handle[axis] + step * KEY_STEP : null)),
        chart,
      );
    } else if (handle && ["Delete", "Backspace"].includes(event.key)) {
      this.#removeHandle(index);
    }
  }

  #draw() {
    const frame = this.#frame;
    if (!frame) {
      return;
    }
    const { window, range } = frame;
    const state = this.#store.state;
    const [sortedHint = "", histogramHint = ""] = HINTS[state.kind] ?? [];
    findElement("#sorted-hint").textContent = sortedHint;
    findElement("#histogram-hint").textContent = histogramHint;
    this.#sorted.classList.toggle("editable", state.kind === "curve");
    this.#histogram.classList.toggle("editable", state.kind === "histogram");

    const sorted = new Plot(this.#sorted);
    const histogram = new Plot(this.#histogram);
    const { edges, ramps } = createTint(frame);
    for (const [index, [color]] of ramps.entries()) {
      const [low, high] = [edges[index], edges[index + 1]].map((edge) => normalize(window, edge));
      sorted.addTint(color, [0, low], [1, high]);
      histogram.addTint(color, [low, 0], [high, 1]);
    }
    /** @param {number} fraction */
    const formatTick = (fraction) => formatHeight(lerp(range, lerp(window, fraction)), range, 3);
    sorted.addAxes((share) => `${100 * share}%`, formatTick);
    for (const [className, heights] of Object.entries({
      before: frame.sortedBefore,
      after: frame.sortedAfter,
    })) {
      sorted.addCurve(
        className,
        heights.map((height, rank) => [rank / (heights.length - 1), normalize(window, height)]),
      );
    }

    const [before, after] = [frame.sortedBefore, frame.sortedAfter].map((heights) =>
      computeDensities(heights, window),
    );
    // The second largest, so that a flat sea does not flatten the remainder.
    const peak = Math.max(
      ...[before, after].map((densities) => densities.toSorted((a, b) => b - a)[1]),
      1,
    );
    const weights = state.kind === "histogram" ? parseWeights(state) : [];
    const meanWeight = weights.reduce((sum, weight) => sum + weight, 0) / weights.length;
    const scale =
      meanWeight > 0
        ? (this.#isDrawn(weights) ? DRAWN_SCALE : Math.max(...weights)) / meanWeight
        : 1.1 * peak;
    histogram.addAxes(
      formatTick,
      (fraction) => `${round((100 * fraction * scale) / BIN_COUNT, 1)}%`,
    );
    histogram.addCurve("area", toSteps(after, scale));
    histogram.addCurve("before", toSteps(before, scale));
    histogram.addCurve("after", toSteps(after, scale));

    for (const [index, [share, height]] of this.#listHandles().entries()) {
      const label =
        state.kind === "bands" ? `Top of ${frame.bands[index].name}` : `Handle ${index + 1}`;
      if (state.kind === "bands") {
        sorted.addLine("threshold", [share, 0], [share, height]);
        histogram.addLine("threshold", [height, 0], [height, 1]);
        histogram.addHandle(index, label, [height, 1]);
      }
      sorted.addHandle(index, label, [share, height]);
    }
    sorted.show();
    histogram.show();
  }
}
