// The side profile along a line on the map.

/** @import { Frame } from "./server.js" */
import { findElement, formatHeight, lerp, normalize } from "./dom.js";
import { Plot } from "./plot.js";

const SAMPLE_COUNT = 800;

/**
 * @param {Frame} frame
 * @param {number[][] | null} line Its ends, in texels.
 * @param {(position: number[]) => number[]} getHeights Before and after, as fractions of the range.
 */
export function drawProfile(frame, line, getHeights) {
  findElement("#profile").hidden = line === null;
  if (line === null) {
    return;
  }
  const [from, to] = line;
  const samples = Array.from({ length: SAMPLE_COUNT + 1 }, (_, index) => {
    return getHeights([0, 1].map((axis) => lerp([from[axis], to[axis]], index / SAMPLE_COUNT)));
  });
  const heights = samples.flat().filter(Number.isFinite);
  const low = Math.min(...heights, 1);
  const span = [low, Math.max(...heights, low + 1e-4)];
  const length = Math.hypot(to[0] - from[0], to[1] - from[1]);
  const plot = new Plot(findElement("#profile svg"));
  plot.addAxes(
    (fraction) => `${Math.round(fraction * length)}${fraction === 1 ? " texels" : ""}`,
    (fraction) => formatHeight(lerp(frame.range, lerp(span, fraction)), frame.range),
  );
  for (const { top } of frame.bands.filter((band) => band.top > span[0] && band.top < span[1])) {
    plot.addLine("threshold", [0, normalize(span, top)], [1, normalize(span, top)]);
  }
  for (const [side, className] of ["before", "after"].entries()) {
    plot.addCurve(
      className,
      samples.map((sample, index) => [index / SAMPLE_COUNT, normalize(span, sample[side])]),
    );
  }
  plot.show();
}
