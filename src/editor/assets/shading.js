// A sampled part of the map, and its pixels.

/** @import { Frame, Grid } from "./server.js" */
import { clamp, lerp } from "./dom.js";

/** @typedef {[number[], number[]]} Ramp The colours at the bottom and top of a band. */

/** @type {[RegExp, Ramp][]} */
// biome-ignore format: one row for each colour
const NAMED_RAMPS = [
  [/deep|abyss/i, [[12, 34, 78], [28, 72, 132]]],
  [/water|sea|ocean|lake|shallow/i, [[28, 72, 132], [92, 164, 208]]],
  [/sand|beach|shore|coast|desert/i, [[226, 210, 160], [208, 188, 128]]],
  [/land|grass|plain|low/i, [[104, 160, 84], [168, 164, 108]]],
  [/forest|wood|hill/i, [[62, 122, 72], [48, 96, 64]]],
  [/rock|mountain|high/i, [[142, 120, 98], [168, 156, 146]]],
  [/snow|ice|peak/i, [[222, 228, 236], [255, 255, 255]]],
];
const SEA_RAMP = NAMED_RAMPS[1][1];
// biome-ignore format: one row for each ramp
const LAND_COLORS = [[70, 130, 76], [128, 168, 92], [206, 192, 132], [152, 126, 100], [244, 246, 250]];
// biome-ignore format: one row for each ramp
export const SLOPE_COLORS = [[252, 248, 222], [246, 196, 96], [222, 96, 56], [128, 28, 92], [28, 12, 60]];
const RAMP_STEPS = 64;
/** The slope that the hillshade gives to ground of mean steepness. */
const SHADED_MEAN_SLOPE = 0.5;
const SLOPE_SAMPLE_COUNT = 4099;
/** An elevation model's sea lies exactly at sea level. */
const SEA_MARGIN = 1e-6;

/** A ramp for each band: the expected one for a common name. @param {{ name: string }[]} bands */
export function chooseRamps(bands) {
  const named = bands.map(({ name }) => NAMED_RAMPS.find(([pattern]) => pattern.test(name))?.[1]);
  const unused = NAMED_RAMPS.map(([, ramp]) => ramp).filter((ramp) => !named.includes(ramp));
  const fallbacks = [...unused.slice(1), ...NAMED_RAMPS.map(([, ramp]) => ramp)];
  let fallbackCount = 0;
  return named.map((ramp, index) => {
    return ramp && ramp !== named[index - 1] ? ramp : fallbacks[fallbackCount++ % fallbacks.length];
  });
}

/** @param {number[][]} colors @returns {Ramp[]} */
function toRamps(colors) {
  return colors.slice(1).map((color, index) => [colors[index], color]);
}

/** The heights at which the tint changes, from 0 to 1, and the ramps between. @param {Frame} frame */
export function createTint({ bands, seaLevel }) {
  if (bands.length > 0) {
    return {
      edges: [0, ...bands.slice(0, -1).map((band) => band.top), 1],
      ramps: chooseRamps(bands),
    };
  }
  const ramps = toRamps(LAND_COLORS);
  const shore = seaLevel === null ? 0 : Math.min(seaLevel + SEA_MARGIN, 1);
  const edges = LAND_COLORS.map((_, index) => lerp([shore, 1], (index / ramps.length) ** 1.5));
  return seaLevel === null
    ? { edges, ramps }
    : { edges: [0, ...edges], ramps: [SEA_RAMP, ...ramps] };
}

/** `RAMP_STEPS` RGB triples for each ramp. @param {Ramp[]} ramps */
function createPalette(ramps) {
  const palette = new Float32Array(ramps.length * RAMP_STEPS * 3);
  for (let index = 0; index < palette.length; index++) {
    const step = Math.floor(index / 3);
    const ends = ramps[Math.floor(step / RAMP_STEPS)].map((color) => color[index % 3]);
    palette[index] = lerp(ends, (step % RAMP_STEPS) / (RAMP_STEPS - 1));
  }
  return palette;
}

/** @param {ArrayLike<number>} table @param {number} fraction */
function interpolate(table, fraction) {
  const position = clamp(fraction, 0, 1) * (table.length - 1);
  const index = Math.min(position | 0, table.length - 2);
  return table[index] + (table[index + 1] - table[index]) * (position - index);
}

/** The fraction at which the ascending `table` reaches `value`. @param {number[]} table @param {number} value */
export function invert(table, value) {
  let low = 0;
  let high = table.length - 1;
  if (value <= table[low] || value > table[high]) {
    return value <= table[low] ? 0 : 1;
  }
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (table[middle] < value) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return (low + (value - table[low]) / (table[high] - table[low])) / (table.length - 1);
}

/** The mean of the slopes that are not flat. @param {Float32Array} heights @param {number} width */
function estimateMeanSlope(heights, width) {
  let sum = 0;
  let count = 0;
  for (let sample = 0; sample < SLOPE_SAMPLE_COUNT; sample++) {
    const index = Math.floor((sample * heights.length) / SLOPE_SAMPLE_COUNT);
    const east = Math.abs(heights[index + 1] - heights[index]);
    const slope = east + Math.abs(heights[index + width] - heights[index]);
    if (slope > 0 && slope < 1) {
      sum += slope;
      count += 1;
    }
  }
  return count > 0 ? sum / count : Number.NaN;
}

export class Layer {
  canvas = document.createElement("canvas");
  /** The exact output, for the frame with that ID. @type {{ id: number, values: Float32Array } | null} */
  #output = null;
  /** Each texel's quantile in a split level, which outlasts the output that gave it. */
  #order = /** @type {{ value: number, quantiles: Float32Array } | null} */ (null);
  /** @type {Frame | null} */
  #frame = null;
  #style = "";
  #image;

  /** @param {Grid} grid @param {Float32Array} input Fractions of the input's span. */
  constructor(grid, input) {
    this.grid = grid;
    this.input = input;
    /** Fractions of the range. */
    this.before = new Float32Array(input.length);
    this.after = new Float32Array(input.length);
    this.canvas.width = grid.width;
    this.canvas.height = grid.height;
    this.#image = new ImageData(grid.width, grid.height);
  }

  /** Whether it has all that `frame` can show. @param {Frame} frame */
  isComplete(frame) {
    return frame.outputId === null || this.#output?.id === frame.outputId;
  }

  /** @param {Frame} frame @param {Float32Array} values */
  setOutput({ outputId, split }, values) {
    this.#output = { id: Number(outputId), values };
    this.#frame = null;
    if (split) {
      const value = Math.fround(split.value);
      const quantiles = values.map((output, index) =>
        this.input[index] === value ? invert(split.outputs, output) : 0,
      );
      this.#order = { value, quantiles };
    }
  }

  /** The index of the sample nearest to a position in texels, or -1. @param {number[]} position */
  findIndex([x, y]) {
    const { step, width, height } = this.grid;
    const column = Math.floor((x - this.grid.x) / step);
    const row = Math.floor((y - this.grid.y) / step);
    return column >= 0 && column < width && row >= 0 && row < height ? row * width + column : -1;
  }

  /** Brings `before` and `after` up to date. @param {Frame} frame */
  applyFrame(frame) {
    if (frame === this.#frame) {
      return;
    }
    const { input, before, after } = this;
    if (String(frame.unchangedSpan) !== String(this.#frame?.unchangedSpan)) {
      before.set(input.map((fraction) => lerp(frame.unchangedSpan, fraction)));
    }
    this.#frame = frame;
    this.#style = "";
    if (this.#output?.id === frame.outputId) {
      after.set(this.#output.values);
      return;
    }
    const { table, split } = frame;
    const order = split && this.#order?.value === Math.fround(split.value) ? this.#order : null;
    for (let index = 0; index < input.length; index++) {
      const fraction = input[index];
      if (split && order && fraction === order.value) {
        after[index] = interpolate(split.outputs, order.quantiles[index]);
      } else {
        after[index] = interpolate(table, fraction);
      }
    }
  }

  /**
   * Draws the columns left of `wipeX`, in texels, as they were before.
   * @param {Frame} frame
   * @param {number} wipeX
   * @param {boolean} showsSlope
   */
  render(frame, wipeX, showsSlope) {
    this.applyFrame(frame);
    const { x, step, width } = this.grid;
    const wipe = clamp(Math.round((wipeX - x) / step), 0, width);
    const style = `${wipe} ${showsSlope}`;
    if (style === this.#style) {
      return;
    }
    this.#style = style;
    // Both sides share one exaggeration, so that their slopes can be compared.
    const [before, after] = [this.before, this.after].map((heights) =>
      estimateMeanSlope(heights, width),
    );
    const exaggeration = SHADED_MEAN_SLOPE / (Math.sqrt(before * after) || after || before || 1);
    const tint = showsSlope
      ? { edges: [0, 0.3, 0.7, 1.3, 2.5], ramps: toRamps(SLOPE_COLORS) }
      : createTint(frame);
    const shader = {
      edges: Float32Array.from(tint.edges),
      palette: createPalette(tint.ramps),
      exaggeration,
      showsSlope,
    };
    this.#shadeColumns(this.before, 0, wipe, shader);
    this.#shadeColumns(this.after, wipe, width, shader);
    this.canvas.getContext("2d")?.putImageData(this.#image, 0, 0);
  }

  /**
   * Lit from the north-west. No-data is transparent.
   * @param {Float32Array} heights
   * @param {number} start
   * @param {number} end
   * @param {{ edges: Float32Array, palette: Float32Array, exaggeration: number, showsSlope: boolean }} shader
   */
  #shadeColumns(heights, start, end, { edges, palette, exaggeration, showsSlope }) {
    const { width, height } = this.grid;
    const pixels = this.#image.data;
    const lastRamp = edges.length - 2;
    const scales = edges.map((edge, index) => RAMP_STEPS / (edges[index + 1] - edge));
    for (let y = 0; y < height; y++) {
      const up = y > 0 ? width : 0;
      const down = y + 1 < height ? width : 0;
      for (let x = start, index = y * width + start; x < end; x++, index++) {
        const center = heights[index];
        // A slope beside no-data is NaN, and is drawn as flat.
        const east =
          (heights[x + 1 < width ? index + 1 : index] - heights[x > 0 ? index - 1 : index]) *
            exaggeration || 0;
        const south = (heights[index + down] - heights[index - up]) * exaggeration || 0;
        const steepness = east * east + south * south;
        const value = showsSlope ? Math.sqrt(steepness) : center;
        const light = showsSlope
          ? 1
          : 0.4 + 0.6 * Math.max((1 + 0.7 * (east + south)) / Math.sqrt(1 + steepness), 0);
        let ramp = 0;
        while (ramp < lastRamp && value >= edges[ramp + 1]) {
          ramp++;
        }
        const step = clamp((value - edges[ramp]) * scales[ramp], 0, RAMP_STEPS - 1) | 0;
        const color = 3 * (ramp * RAMP_STEPS + step);
        pixels[4 * index] = palette[color] * light;
        pixels[4 * index + 1] = palette[color + 1] * light;
        pixels[4 * index + 2] = palette[color + 2] * light;
        pixels[4 * index + 3] = Number.isNaN(center) ? 0 : 255;
      }
    }
  }
}
