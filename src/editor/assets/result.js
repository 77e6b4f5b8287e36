// The shares asked and achieved, and the errors beside their controls.

/** @import { Failure, Frame, Report } from "./server.js" */
import { createElement, findElement, formatHeight, formatPercent, lerp, round } from "./dom.js";
import { invert } from "./shading.js";

const PERCENTS = [5, 25, 50, 75, 95];
const MIN_REPORTED_GAP = 0.001;
const STATUS_LABELS = {
  provisional: "provisional…",
  exact: "exact",
  failed: "last valid settings",
};

/** @param {keyof typeof STATUS_LABELS} status */
export function showStatus(status) {
  document.body.dataset.status = status;
  findElement("#status").textContent = STATUS_LABELS[status];
}

/** `null` clears every error. @param {Failure | null} failure */
export function showFailure(failure) {
  const slots = [
    .../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-error]")),
  ];
  for (const slot of slots) {
    slot.textContent = "";
  }
  if (!failure) {
    return;
  }
  const candidates = [...failure.fields, "input"].flatMap((field) => {
    return slots.filter((slot) => slot.dataset.error?.split(" ").includes(field));
  });
  candidates[0].textContent = failure.message;
  // The controls that the message names are revealed, since one of them resolves it.
  for (const slot of candidates.toReversed()) {
    slot.closest("details")?.setAttribute("open", "");
    slot.parentElement?.scrollIntoView({ block: "nearest" });
  }
}

/** @param {Frame} frame */
function listBandRows({ bands, report, sortedAfter, range }) {
  const rows = bands.map(({ name, asked, top }, index) => {
    const shareBelow = index + 1 < bands.length ? invert(sortedAfter, top) : 1;
    const estimate = shareBelow - (index > 0 ? invert(sortedAfter, bands[index - 1].top) : 0);
    const measured = report?.bands[index];
    const achieved = measured
      ? formatPercent(measured.achieved)
      : `≈${Math.round(100 * estimate)}%`;
    const slope = measured?.slope ? `×${measured.slope.toFixed(2)}` : "–";
    return [name, formatHeight(lerp(range, top), range), formatPercent(asked), achieved, slope];
  });
  return [["band", "top", "asked", "achieved", "slopes"], ...rows];
}

/** @param {Frame} frame */
function listPercentileRows({ sortedBefore, sortedAfter, range }) {
  /** @param {number[]} heights */
  const formatRow = (heights) => {
    return PERCENTS.map((percent) =>
      formatHeight(lerp(range, heights[((heights.length - 1) * percent) / 100]), range),
    );
  };
  return [
    ["", ...PERCENTS.map((percent) => `${percent}%`)],
    ["before", ...formatRow(sortedBefore)],
    ["after", ...formatRow(sortedAfter)],
  ];
}

/** @param {Report} report */
function listNotes({ ocean, largest_gap: gap, engine, ...report }) {
  const notes = [
    ocean && `Ocean: ${formatPercent(ocean.share)}.`,
    gap && gap > MIN_REPORTED_GAP && `Misses the target by up to ${round(100 * gap, 2)} points.`,
    report.weights === "area" && "Shares are of area.",
    report.split_levels > 0 &&
      `Equal heights split: ${report.split_levels} ${report.split_levels > 1 ? "levels" : "level"}.`,
    report.nodata_texels > 0 && `No-data: ${report.nodata_texels.toLocaleString("en")} texels.`,
    report.filled_texels > 0 && `Filled: ${report.filled_texels.toLocaleString("en")} texels.`,
    engine?.z_scale &&
      `Unreal: scale Z ${round(engine.z_scale, 3)}, location Z ${round(Number(engine.z_location), 1)}.`,
    engine && !engine.z_scale && `Terrain height: ${round(engine.height_span, 2)} m.`,
  ];
  return notes.filter(Boolean);
}

/** @param {Frame} frame */
export function showResult(frame) {
  const rows = frame.bands.length > 0 ? listBandRows(frame) : listPercentileRows(frame);
  const elements = rows.map((cells, index) => {
    return createElement(
      "tr",
      {},
      ...cells.map((cell) => createElement(index > 0 ? "td" : "th", {}, cell)),
    );
  });
  findElement("#result").replaceChildren(...elements);
  // The old notes stay until there are new ones, so that the controls below do not move.
  if (frame.report) {
    findElement("#notes").textContent = listNotes(frame.report).join(" ");
  }
}
