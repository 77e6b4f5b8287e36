// One row for each band: its name, share and top.

/** @import { Band, Store } from "./store.js" */
import { createElement, round, showValue } from "./dom.js";
import { chooseRamps } from "./shading.js";

/** @param {Band[]} bands */
function computePercents(bands) {
  const shares = bands.map((band) => Math.max(Number(band.share) || 0, 0));
  const total = shares.reduce((sum, share) => sum + share, 0);
  return shares.map((share) => (total > 0 ? (100 * share) / total : 100 / bands.length));
}

/**
 * Gives the other bands the remainder, in the proportions that they have in `original`.
 * @param {Band[]} bands
 * @param {Band[]} original
 * @param {number} index
 * @param {string} text
 */
function setPercent(bands, original, index, text) {
  const percent = Number.parseFloat(text);
  if (percent >= 0 && percent <= 100) {
    const others = computePercents(original.toSpliced(index, 1));
    for (const [other, band] of bands.toSpliced(index, 1).entries()) {
      band.share = String(round((others[other] * (100 - percent)) / 100, 2));
    }
  }
  bands[index].share = text;
}

/** Halves the largest band. The new one has no top, so the terrain stays as it is. @param {Band[]} bands */
function addBand(bands) {
  const percents = computePercents(bands);
  const index = percents.indexOf(Math.max(...percents));
  const names = [
    "hills",
    "beach",
    "rock",
    ...bands.map((_, number) => `band${number + 1}`),
    "band",
  ];
  const name = names.find((candidate) => bands.every((band) => band.name !== candidate)) ?? "";
  const share = String(round(Number(bands[index].share) / 2, 2));
  bands.splice(
    index,
    1,
    { ...bands[index], share, top: "" },
    { name, share, top: bands[index].top },
  );
}

/** Its neighbour takes its share. @param {Band[]} bands @param {number} index */
function removeBand(bands, index) {
  const [removed] = bands.splice(index, 1);
  const heir = bands[Math.max(index - 1, 0)];
  heir.share = String(round(Number(heir.share) + Number(removed.share), 2));
  heir.top = index > 0 ? removed.top : heir.top;
}

/** @param {Store} store @param {number} index */
function createRow(store, index) {
  const swatch = createElement("span", { className: "swatch" });
  const name = createElement("input", { spellcheck: false });
  const slider = createElement("input", { type: "range", min: "0", max: "100", step: "0.5" });
  const share = createElement("input", { type: "number", min: "0", max: "100", step: "any" });
  const top = createElement("input", {
    title: "A fraction of the range, or a height such as 120m",
  });
  const remove = createElement(
    "button",
    { onclick: () => store.update(({ bands }) => removeBand(bands, index)) },
    "✕",
  );
  name.oninput = () =>
    store.update(({ bands }) => Object.assign(bands[index], { name: name.value }), name);
  top.oninput = () =>
    store.update(({ bands }) => Object.assign(bands[index], { top: top.value }), top);
  /** The bands when the gesture began, so that passing through 100% loses no proportions. @type {Band[] | null} */
  let original = null;
  for (const control of [slider, share]) {
    control.oninput = () => {
      const bandsAtStart = original ?? store.state.bands;
      original = bandsAtStart;
      store.update(({ bands }) => setPercent(bands, bandsAtStart, index, control.value), control);
    };
    control.onchange = () => {
      original = null;
    };
  }

  /** @param {Band[]} bands */
  const render = (bands) => {
    const band = bands[index];
    const isLast = index + 1 === bands.length;
    swatch.style.background = `linear-gradient(to top, ${chooseRamps(bands)[index].map((color) => `rgb(${color})`)})`;
    showValue(name, band.name);
    showValue(slider, String(computePercents(bands)[index]));
    showValue(share, band.share);
    showValue(top, band.top);
    name.ariaLabel = `Name of band ${index + 1}`;
    slider.ariaLabel = `Share slider of ${band.name}`;
    share.ariaLabel = `Share of ${band.name}`;
    top.ariaLabel = `Top height of ${band.name}`;
    remove.ariaLabel = `Remove ${band.name}`;
    top.disabled = isLast;
    top.placeholder = isLast ? "" : "auto";
    remove.disabled = bands.length === 1;
  };
  return {
    element: createElement("div", { className: "band" }, swatch, name, slider, share, top, remove),
    render,
  };
}

/** @param {Store} store */
export function createBandsControl(store) {
  const labels = ["", "name", "share", "%", "top"].map((label) => createElement("span", {}, label));
  const list = createElement("div", { className: "stack" });
  /** @type {ReturnType<typeof createRow>[]} */
  let rows = [];
  store.subscribe(({ bands }) => {
    if (rows.length !== bands.length) {
      rows = bands.map((_, index) => createRow(store, index));
      list.replaceChildren(...rows.map((row) => row.element));
    }
    for (const row of rows) {
      row.render(bands);
    }
  });
  const add = createElement(
    "button",
    { onclick: () => store.update(({ bands }) => addBand(bands)) },
    "Add band",
  );
  const header = createElement("div", { className: "band muted" }, ...labels);
  return createElement("div", { className: "stack" }, header, list, createElement("div", {}, add));
}
