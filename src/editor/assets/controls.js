// The options, each of which is one recipe key.

/** @import { Store } from "./store.js" */
import { createElement, createErrorSlot, findElement, showValue } from "./dom.js";

/**
 * @typedef {object} Option
 * @property {string} key
 * @property {string} label
 * @property {string[]} [choices] The first stands for no value.
 * @property {string} [placeholder]
 */

/** @type {Record<string, Option[]>} */
const SECTIONS = {
  Fitting: [
    { key: "method", label: "Method", choices: ["stretch", "smooth", "rank"] },
    { key: "ties", label: "Ties", choices: ["auto", "keep", "split"] },
    { key: "strength", label: "Strength", placeholder: "1" },
    { key: "range", label: "Range", placeholder: "low:high, such as -500:3000" },
    { key: "only", label: "Only", placeholder: "low:high, such as 0m: for land" },
  ],
  "Size and engine": [
    { key: "resize", label: "Output size", placeholder: "such as 2049 or 1440x720" },
    { key: "engine", label: "Engine", choices: ["none", "unreal", "unity", "godot"] },
    { key: "crop", label: "Crop", placeholder: "x,y,width,height" },
    { key: "fill-nodata", label: "Fill voids", choices: ["auto", "interpolate", "none"] },
    {
      key: "out-sample",
      label: "Output type",
      choices: ["auto", "u8", "u16", "i16", "f32", "f64"],
    },
  ],
  Advanced: [
    { key: "seed", label: "Seed", placeholder: "0; varies the ground of a split sea" },
    { key: "wrap", label: "Wrap", choices: ["auto", "none", "x", "y", "xy"] },
    { key: "weights", label: "Shares of", choices: ["auto", "texel", "area"] },
    { key: "source-range", label: "Source range", placeholder: "low:high" },
    { key: "mask", label: "Mask", placeholder: "path of a map of weights" },
    { key: "tolerance", label: "Tolerance", placeholder: "points; checked on export" },
  ],
  "Reading the input": [
    { key: "nodata", label: "No-data", placeholder: "a value, or none" },
    { key: "like-nodata", label: "In reference", placeholder: "its no-data value, or none" },
    { key: "spikes", label: "Spikes", choices: ["auto", "clamp", "nodata", "keep"] },
    { key: "channel", label: "Channel", choices: ["auto", "r", "g", "b", "a"] },
    { key: "encoding", label: "Encoding", choices: ["none", "terrain-rgb", "terrarium"] },
    { key: "size", label: "Raw size", placeholder: "width x height" },
    { key: "sample", label: "Raw type", choices: ["auto", "u8", "u16", "i16", "f32", "f64"] },
    { key: "endian", label: "Byte order", choices: ["auto", "little", "big"] },
    { key: "tile-overlap", label: "Tile overlap", choices: ["auto", "0", "1"] },
  ],
};
const OPEN_SECTION_COUNT = 2;
/** These read the map again, so they apply once they are complete and not for each key typed. */
const SLOW_KEYS = ["resize", "crop", "mask", "nodata", "like-nodata", "size", "output"];
/** @type {Record<string, string[]>} The extensions that each engine imports, the default first. */
const ENGINE_EXTENSIONS = { unreal: ["png", "r16", "raw"], unity: ["raw", "r16"], godot: ["exr"] };

/** The options that describe one input file, and so not the next. */
export const INPUT_KEYS = [
  "crop",
  "mask",
  "mask-nodata",
  ...SECTIONS["Reading the input"].map(({ key }) => key),
];

/** Gives the output a format that the engine imports. @param {Record<string, string>} options */
export function adaptOutputToEngine(options) {
  const extensions = ENGINE_EXTENSIONS[options.engine];
  if (
    extensions &&
    !extensions.some((extension) => options.output.toLowerCase().endsWith(`.${extension}`))
  ) {
    options.output = `${options.output.replace(/(\.\w+|[\\/])$/, "")}.${extensions[0]}`;
  }
}

/** @param {Store} store @param {string} key @param {HTMLInputElement | HTMLSelectElement} control */
export function bindOption(store, key, control) {
  const setOption = (/** @type {Record<string, string>} */ options) => {
    options[key] = control.value;
    if (key === "engine") {
      adaptOutputToEngine(options);
    }
  };
  control.addEventListener(SLOW_KEYS.includes(key) ? "change" : "input", () => {
    store.update(({ options }) => setOption(options), control);
  });
  store.subscribe(({ options }) => {
    showValue(control, options[key] ?? "");
    if (control instanceof HTMLSelectElement && control.selectedIndex < 0) {
      control.selectedIndex = 0;
    }
  });
}

/** @param {Store} store @param {HTMLInputElement | HTMLSelectElement} number */
function addStrengthSlider(store, number) {
  const slider = createElement("input", {
    type: "range",
    min: "0",
    max: "1",
    step: "0.01",
    ariaLabel: "Strength slider",
  });
  slider.oninput = () =>
    store.update(({ options }) => Object.assign(options, { strength: slider.value }), slider);
  store.subscribe(({ options }) => showValue(slider, options.strength || "1"));
  Object.assign(number, { type: "number", step: "0.05" });
  return createElement("div", { className: "row" }, slider, number);
}

/** @param {Store} store @param {Option} option */
function createField(store, { key, label, choices, placeholder }) {
  const id = `option-${key}`;
  const options = choices?.map((choice, index) =>
    createElement("option", { value: index > 0 ? choice : "" }, choice),
  );
  const control = options
    ? createElement("select", { id }, ...options)
    : createElement("input", { id, placeholder, spellcheck: false });
  bindOption(store, key, control);
  if (key === "method" || key === "source-range") {
    store.subscribe(({ kind }) => Object.assign(control, { disabled: kind !== "bands" }));
  }
  const shown = key === "strength" ? addStrengthSlider(store, control) : control;
  return createElement(
    "div",
    { className: "field" },
    createElement("label", { htmlFor: id }, label),
    shown,
    createErrorSlot(key),
  );
}

/** @param {Store} store */
export function createOptionControls(store) {
  for (const [index, [title, options]] of Object.entries(SECTIONS).entries()) {
    const fields = options.map((option) => createField(store, option));
    const summary = createElement("summary", {}, title);
    findElement("#options").append(
      createElement("details", { open: index < OPEN_SECTION_COUNT }, summary, ...fields),
    );
  }
}
