// The choice of a kind of target, and the controls of each kind.

/** @import { Store } from "./store.js" */
import { createBandsControl } from "./bands-control.js";
import { createElement, createSegmented, findElement, showValue } from "./dom.js";

const KIND_LABELS = {
  bands: "Bands",
  histogram: "Histogram",
  curve: "Curve",
  target: "Preset",
  like: "Reference",
};
const PRESETS = {
  earth: "Earth",
  moon: "Moon",
  mars: "Mars",
  linear: "Linear: every height equally common",
  quadratic: "Quadratic: much lowland, few peaks",
  "power:3": "Power: higher is flatter",
  "normal:0.5,0.15": "Normal: mean and deviation",
  unchanged: "Unchanged",
};

/**
 * @param {Store} store
 * @param {string} kind
 * @param {string} label
 * @param {HTMLInputElement | HTMLTextAreaElement} control
 */
function bindText(store, kind, label, control) {
  // A path is read only once it is complete.
  const event = kind === "like" || kind === "mapping" ? "change" : "input";
  control.spellcheck = false;
  control.addEventListener(event, () =>
    store.update(({ targets }) => Object.assign(targets, { [kind]: control.value }), control),
  );
  store.subscribe(({ targets }) => showValue(control, targets[kind]));
  return createElement(
    "label",
    { className: "stack" },
    createElement("span", { className: "muted" }, label),
    control,
  );
}

/** @param {Store} store */
function createPresetControl(store) {
  const options = Object.entries(PRESETS).map(([value, label]) =>
    createElement("option", { value }, label),
  );
  const select = createElement("select", { ariaLabel: "Preset" }, ...options);
  select.onchange = () =>
    store.update(({ targets }) => Object.assign(targets, { target: select.value }));
  store.subscribe(({ targets }) => {
    select.selectedIndex = options.findIndex(
      ({ value }) => value.split(":")[0] === targets.target.split(":")[0],
    );
  });
  return createElement(
    "div",
    { className: "stack" },
    select,
    bindText(store, "target", "Name and parameters", createElement("input")),
  );
}

/** @param {Store} store @param {() => void} chooseReference */
export function createTargetControl(store, chooseReference) {
  const createTextArea = () => createElement("textarea", { rows: 3 });
  const choose = createElement("button", { onclick: chooseReference }, "Choose a map…");
  const referencePath = bindText(store, "like", "Or its path", createElement("input"));
  const panels = {
    bands: createBandsControl(store),
    histogram: bindText(
      store,
      "histogram",
      "Draw on the histogram, or type weights",
      createTextArea(),
    ),
    curve: bindText(
      store,
      "curve",
      "Drag the sorted heights, or type percent:height",
      createTextArea(),
    ),
    target: createPresetControl(store),
    like: createElement("div", { className: "stack" }, choose, referencePath),
    mapping: bindText(store, "mapping", "Saved mapping", createElement("input")),
  };
  const tabs = createSegmented(KIND_LABELS, (kind) =>
    store.update((state) => Object.assign(state, { kind })),
  );
  const panel = createElement("div");
  findElement("#target").append(tabs.element, panel);
  store.subscribe(({ kind }) => {
    const current = panels[/** @type {keyof typeof panels} */ (kind)];
    tabs.select(kind);
    if (panel.firstChild !== current) {
      panel.replaceChildren(current);
    }
  });
}
