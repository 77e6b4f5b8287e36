// The map: pan, zoom, the wipe, the heights under the cursor and the profile line.

/** @import { Frame, Grid } from "./server.js" */
import {
  clamp,
  createElement,
  createSegmented,
  findElement,
  formatHeight,
  lerp,
  trackDrag,
} from "./dom.js";
import { drawProfile } from "./profile.js";
import { fetchLayer } from "./server.js";
import { Layer, SLOPE_COLORS } from "./shading.js";

/** Shading this many samples takes about one frame. */
const MAX_LAYER_TEXELS = 900_000;
const WIDE_ASPECT = 1.5;
const MAX_SCALE = 48;
const ZOOM_STEP = 1.5;
const WHEEL_ZOOM_RATE = 0.002;
const PAN_STEP_PIXELS = 60;
const WIPE_GRAB_PIXELS = 9;
const FIT_MARGIN_PIXELS = 8;
const REFINE_DELAY_MS = 80;

/** The grid that covers `spans`, in texels, at about `scale` pixels a texel. @param {number[][]} spans @param {number} scale @returns {Grid} */
function chooseGrid(spans, scale) {
  const [[x, right], [y, bottom]] = spans.map(([start, end]) => [
    Math.floor(start),
    Math.ceil(end),
  ]);
  const minStep = Math.ceil(Math.sqrt(((right - x) * (bottom - y)) / MAX_LAYER_TEXELS));
  const step = Math.max(minStep, Math.floor(1 / (scale * devicePixelRatio)), 1);
  return {
    x,
    y,
    step,
    width: Math.ceil((right - x) / step),
    height: Math.ceil((bottom - y) / step),
  };
}

export class MapView {
  /** @type {HTMLCanvasElement} */
  #canvas = findElement("#map-canvas");
  /** The frame that is drawn, and the newest, whose map may still be loading. @type {Frame | null} */
  #frame = null;
  /** @type {Frame | null} */
  #latestFrame = null;
  /** The whole map, and then perhaps the part in view at a finer step. @type {Layer[]} */
  #layers = [];
  /** The texel at the middle of the canvas. */
  #center = [0, 0];
  /** Pixels for each texel; `null` fits the map. @type {number | null} */
  #zoom = null;
  #wipeInput = createElement("input", {
    type: "range",
    min: "0",
    max: "1",
    step: "0.005",
    value: "0.3",
  });
  #showsSlope = false;
  #tool = "pan";
  /** @type {number[][] | null} */
  #line = null;
  /** @type {number[] | null} */
  #cursor = null;
  #animationFrame = 0;
  #refineTimer = 0;
  #loadCount = 0;

  constructor() {
    const style = createSegmented({ relief: "Relief", slope: "Slope" }, (value) => {
      this.#showsSlope = value === "slope";
      findElement("#slope-legend").hidden = !this.#showsSlope;
      this.#requestDraw();
    });
    const tool = createSegmented({ pan: "Pan", profile: "Profile" }, (value) =>
      this.#selectTool(value),
    );
    const zoomButtons = [
      createElement(
        "button",
        { ariaLabel: "Zoom out", onclick: () => this.#zoomBy(1 / ZOOM_STEP) },
        "−",
      ),
      createElement("button", { onclick: () => this.#fit() }, "Fit"),
      createElement(
        "button",
        { ariaLabel: "Zoom in", onclick: () => this.#zoomBy(ZOOM_STEP) },
        "+",
      ),
    ];
    const zoom = createElement("div", { className: "segmented" }, ...zoomButtons);
    const wipe = createElement("label", {}, "Wipe", this.#wipeInput);
    findElement("#map-tools").append(style.element, tool.element, zoom, wipe);
    const slopeStops = SLOPE_COLORS.map((color) => `rgb(${color})`);
    findElement("#slope-legend i").style.background = `linear-gradient(to right, ${slopeStops})`;
    this.#wipeInput.oninput = () => this.#requestDraw();

    const canvas = this.#canvas;
    canvas.onpointerdown = (event) => this.#startDrag(event);
    canvas.onpointermove = (event) => this.#hover(event);
    canvas.onpointerleave = () => this.#hover(null);
    canvas.onkeydown = (event) => this.#handleKey(event);
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#zoomBy(Math.exp(-event.deltaY * WHEEL_ZOOM_RATE), this.#locate(event));
    };
    new ResizeObserver(() => this.#moveView()).observe(canvas);
  }

  /** @param {Frame} frame */
  show(frame) {
    const isSameMap = frame.mapId === this.#latestFrame?.mapId;
    this.#latestFrame = frame;
    findElement("main").classList.toggle("beside", frame.size[0] < WIDE_ASPECT * frame.size[1]);
    if (frame.mapId === this.#frame?.mapId) {
      this.#frame = frame;
      this.#requestDraw();
    }
    if (!isSameMap || frame.report) {
      this.#loadLayers();
    }
  }

  get #viewport() {
    return [this.#canvas.clientWidth, this.#canvas.clientHeight];
  }

  /** @param {number[]} size */
  #computeFitScale(size) {
    return Math.min(
      ...this.#viewport.map((side, axis) => (side - 2 * FIT_MARGIN_PIXELS) / size[axis]),
    );
  }

  get #scale() {
    return this.#zoom ?? this.#computeFitScale(this.#frame?.size ?? [1, 1]);
  }

  /** @param {number[]} pixel */
  #toTexels(pixel) {
    return this.#viewport.map(
      (side, axis) => this.#center[axis] + (pixel[axis] - side / 2) / this.#scale,
    );
  }

  /** @param {number[]} position */
  #toPixels(position) {
    return this.#viewport.map(
      (side, axis) => side / 2 + (position[axis] - this.#center[axis]) * this.#scale,
    );
  }

  /** @param {MouseEvent} event */
  #locate(event) {
    return this.#toTexels([event.offsetX, event.offsetY]);
  }

  /** The columns and rows in view. */
  get #visibleSpans() {
    const corners = [this.#toTexels([0, 0]), this.#toTexels(this.#viewport)];
    return (this.#frame?.size ?? [1, 1]).map((side, axis) =>
      corners.map((corner) => clamp(corner[axis], 0, side)),
    );
  }

  get #wipeX() {
    return lerp(this.#visibleSpans[0], this.#wipeInput.valueAsNumber);
  }

  /** Fetches what the newest frame and the view need. A newer call supersedes this one. */
  async #loadLayers() {
    const frame = this.#latestFrame;
    const ownCount = ++this.#loadCount;
    if (!frame) {
      return;
    }
    const isSameMap = frame.mapId === this.#frame?.mapId;
    const overviewGrid = chooseGrid(
      frame.size.map((side) => [0, side]),
      this.#computeFitScale(frame.size),
    );
    const grids = [overviewGrid];
    const keepsView = String(frame.size) === String(this.#frame?.size);
    if (keepsView && this.#zoom !== null && overviewGrid.step > 1) {
      grids.push(chooseGrid(this.#visibleSpans, this.#scale));
    }
    /** @param {Grid} grid */
    const loadLayer = async (grid) => {
      const loaded = this.#layers.find(
        (layer) => isSameMap && JSON.stringify(layer.grid) === JSON.stringify(grid),
      );
      const layer = loaded ?? new Layer(grid, await fetchLayer(frame.mapId, null, grid));
      if (!layer.isComplete(frame)) {
        layer.setOutput(frame, await fetchLayer(frame.mapId, frame.outputId, grid));
      }
      return layer;
    };
    // A failure means that the frame is superseded or the server gone, which the next fit reports.
    const layers = await Promise.all(grids.map(loadLayer)).catch(() => null);
    if (layers && ownCount === this.#loadCount) {
      this.#layers = layers;
      this.#frame = this.#latestFrame;
      if (!keepsView) {
        this.#line = null;
        this.#zoom = null;
        this.#center = frame.size.map((side) => side / 2);
      }
      this.#requestDraw();
    }
  }

  #moveView() {
    this.#center = this.#center.map((position, axis) =>
      clamp(position, 0, this.#frame?.size[axis] ?? 0),
    );
    this.#requestDraw();
    clearTimeout(this.#refineTimer);
    this.#refineTimer = setTimeout(() => this.#loadLayers(), REFINE_DELAY_MS);
  }

  #fit() {
    this.#zoom = null;
    this.#center = this.#frame?.size.map((side) => side / 2) ?? this.#center;
    this.#moveView();
  }

  /** `anchor` stays where it is. @param {number} factor */
  #zoomBy(factor, anchor = this.#center) {
    const oldScale = this.#scale;
    const scale = Math.min(oldScale * factor, Math.max(MAX_SCALE, oldScale));
    if (scale <= this.#computeFitScale(this.#frame?.size ?? [1, 1])) {
      return this.#fit();
    }
    this.#zoom = scale;
    this.#center = anchor.map((position, axis) =>
      lerp([position, this.#center[axis]], oldScale / scale),
    );
    this.#moveView();
  }

  /** @param {number[]} pixels */
  #panBy(pixels) {
    this.#center = this.#center.map((position, axis) => position - pixels[axis] / this.#scale);
    this.#moveView();
  }

  /** The profile starts across the view, so that it needs no pointer. @param {string} tool */
  #selectTool(tool) {
    const [columns, rows] = this.#visibleSpans;
    this.#tool = tool;
    this.#line =
      tool === "profile"
        ? [0.05, 0.95].map((along) => [lerp(columns, along), lerp(rows, 0.4)])
        : null;
    this.#requestDraw();
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => this.#panBy([PAN_STEP_PIXELS, 0]),
      ArrowRight: () => this.#panBy([-PAN_STEP_PIXELS, 0]),
      ArrowUp: () => this.#panBy([0, PAN_STEP_PIXELS]),
      ArrowDown: () => this.#panBy([0, -PAN_STEP_PIXELS]),
      "+": () => this.#zoomBy(ZOOM_STEP),
      "=": () => this.#zoomBy(ZOOM_STEP),
      "-": () => this.#zoomBy(1 / ZOOM_STEP),
      0: () => this.#fit(),
    };
    if (!event.ctrlKey && !event.metaKey) {
      actions[event.key]?.();
    }
  }

  /** @param {MouseEvent} event */
  #isOnWipe(event) {
    return Math.abs(this.#locate(event)[0] - this.#wipeX) * this.#scale < WIPE_GRAB_PIXELS;
  }

  /** @param {PointerEvent} start */
  #startDrag(start) {
    const origin = this.#locate(start);
    const isOnWipe = this.#isOnWipe(start);
    const drawsLine = start.button === 0 && (start.shiftKey || this.#tool === "profile");
    trackDrag(this.#canvas, start, (event) => {
      const position = this.#locate(event);
      const [left, right] = this.#visibleSpans[0];
      if (isOnWipe) {
        this.#wipeInput.valueAsNumber = (position[0] - left) / (right - left);
      } else if (drawsLine) {
        this.#line = [origin, position];
      } else {
        this.#panBy(position.map((now, axis) => (now - origin[axis]) * this.#scale));
      }
      this.#requestDraw();
    });
  }

  /** @param {PointerEvent | null} event */
  #hover(event) {
    const toolCursor = this.#tool === "pan" ? "grab" : "crosshair";
    this.#canvas.style.cursor = event && this.#isOnWipe(event) ? "ew-resize" : toolCursor;
    this.#cursor = event && this.#locate(event);
    this.#showReadout();
  }

  /** Before and after as fractions of the range, and then the input's fraction. @param {number[]} position */
  #getHeights(position) {
    const layer = this.#layers.findLast((layer) => layer.findIndex(position) >= 0);
    if (!layer || !this.#frame) {
      return [Number.NaN, Number.NaN, Number.NaN];
    }
    layer.applyFrame(this.#frame);
    return [layer.before, layer.after, layer.input].map(
      (values) => values[layer.findIndex(position)],
    );
  }

  #showReadout() {
    const frame = this.#frame;
    const cursor = this.#cursor;
    let text = "";
    if (frame && cursor?.every((position, axis) => position >= 0 && position < frame.size[axis])) {
      const [, after, input] = this.#getHeights(cursor);
      const band = frame.bands.find(
        ({ top }, index) => after < Math.fround(top) || index + 1 === frame.bands.length,
      );
      text = [
        `x ${Math.floor(cursor[0])}   y ${Math.floor(cursor[1])}`,
        `before  ${formatHeight(lerp(frame.inputSpan, input), frame.inputSpan, 5)}`,
        `after  ${formatHeight(lerp(frame.range, after), frame.range, 5)}  ${Number.isNaN(after) ? "" : (band?.name ?? "")}`,
      ].join("\n");
    }
    findElement("#readout").textContent = text;
  }

  #requestDraw() {
    this.#animationFrame ||= requestAnimationFrame(() => {
      this.#animationFrame = 0;
      this.#draw();
    });
  }

  /** The layers that are not hidden under a finer one. */
  #listVisibleLayers() {
    const [[left, right], [top, bottom]] = this.#visibleSpans;
    const corners = [
      [left, top],
      [right - 0.5, bottom - 0.5],
    ];
    const finest = this.#layers.slice(-1);
    return finest.every((layer) => corners.every((corner) => layer.findIndex(corner) >= 0))
      ? finest
      : this.#layers;
  }

  #draw() {
    const frame = this.#frame;
    const canvas = this.#canvas;
    const context = canvas.getContext("2d");
    if (!frame || !context) {
      return;
    }
    [canvas.width, canvas.height] = this.#viewport.map((side) => side * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    const scale = this.#scale;
    for (const layer of this.#listVisibleLayers()) {
      const { x, y, step, width, height } = layer.grid;
      const [left, top] = this.#toPixels([x, y]);
      layer.render(frame, this.#wipeX, this.#showsSlope);
      // Real texels are drawn as squares once they are large enough to tell apart.
      context.imageSmoothingEnabled = step > 1 || scale < 4;
      context.clearRect(left, top, width * step * scale, height * step * scale);
      context.drawImage(layer.canvas, left, top, width * step * scale, height * step * scale);
    }

    const wipe = this.#visibleSpans[1].map((y) => this.#toPixels([this.#wipeX, y]));
    const lines = this.#line ? [wipe, this.#line.map((end) => this.#toPixels(end))] : [wipe];
    for (const [from, to] of lines) {
      context.moveTo(from[0], from[1]);
      context.lineTo(to[0], to[1]);
    }
    const knobY = lerp([wipe[0][1], wipe[1][1]], 0.5);
    context.roundRect(wipe[0][0] - 3, knobY - 14, 6, 28, 3);
    Object.assign(context, {
      strokeStyle: "white",
      fillStyle: "white",
      lineWidth: 2,
      shadowColor: "black",
      shadowBlur: 4,
    });
    context.fill();
    context.stroke();
    for (const label of ["#before-label", "#after-label"]) {
      Object.assign(findElement(label).style, {
        left: `${wipe[0][0]}px`,
        top: `${wipe[0][1] + 8}px`,
      });
    }
    drawProfile(frame, this.#line, (position) => this.#getHeights(position).slice(0, 2));
    this.#showReadout();
    // For tests and the benchmark.
    canvas.dispatchEvent(new CustomEvent("picture", { bubbles: true, detail: frame }));
  }
}
