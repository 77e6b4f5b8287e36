// The user's settings and their history, which survive a reload.

/** @import { Settings } from "./server.js" */
import { Failure } from "./server.js";

/**
 * @typedef {{ name: string, share: string, top: string }} Band
 *
 * @typedef {object} State
 * @property {string} kind The recipe key of the target.
 * @property {Band[]} bands
 * @property {Record<string, string>} targets The text of each other kind of target.
 * @property {string[]} input
 * @property {Record<string, string>} options Every other recipe key; blank is unset.
 */

const MAX_HISTORY = 200;
const DEFAULT_BANDS = "water=40@0.3,land=50@0.8,snow=10";
const DEFAULT_TARGETS = {
  histogram: "10,30,60,85,70,50,35,25,17,12,8,6,4,3,2,1",
  curve: "0:0,40:0.2,80:0.45,100:1",
  target: "earth",
  like: "",
  mapping: "",
};
const FIT_ONLY_KEYS = ["method", "range", "source-range", "only", "seed", "ties"];

/** @param {string} text @returns {Band[]} */
function parseBands(text) {
  const parts = text.split(/[,;]/).filter((part) => part.trim());
  return parts.map((part) => {
    const [name, share = "", top = ""] = part.split(/[=@]/).map((word) => word.trim());
    return { name, share: share.replace("%", ""), top };
  });
}

/** @param {Settings} settings @returns {State} */
function createState({ input, ...settings }) {
  const options = Object.fromEntries(
    Object.entries(settings).map(([key, value]) => [key, String(value)]),
  );
  const kinds = ["bands", ...Object.keys(DEFAULT_TARGETS)];
  const kind = kinds.find((key) => key in options) ?? "bands";
  const text = options[kind];
  delete options[kind];
  return {
    kind,
    bands: parseBands(kind === "bands" ? text : DEFAULT_BANDS),
    targets: { ...DEFAULT_TARGETS, [kind]: text },
    input: /** @type {string[]} */ (input),
    options,
  };
}

/** @param {string} message */
function createTargetFailure(message) {
  return Object.assign(new Failure(message), { fields: ["target"] });
}

/** @param {Band} band */
function formatBand({ name, share, top }) {
  if (/[,;=@]/.test(name + share + top)) {
    throw createTargetFailure(`The name, share and top of '${name}' cannot contain , ; = or @.`);
  }
  return top.trim() ? `${name}=${share}@${top.trim()}` : `${name}=${share}`;
}

/** The recipe of a state, without the options that its target does not take. @param {State} state */
export function toSettings({ kind, bands, targets, input, options }) {
  const text = kind === "bands" ? bands.map(formatBand).join(",") : targets[kind].trim();
  if (!text) {
    throw createTargetFailure(kind === "like" ? "Choose a reference map." : "Enter a target.");
  }
  /** @param {string} key */
  const applies = (key) => {
    if (key === "method" || key === "source-range") {
      return kind === "bands";
    }
    return key === "like-nodata"
      ? kind === "like"
      : kind !== "mapping" || !FIT_ONLY_KEYS.includes(key);
  };
  const entries = Object.entries(options).filter(([key, value]) => value.trim() && applies(key));
  return /** @type {Settings} */ ({ ...Object.fromEntries(entries), input, [kind]: text });
}

/** Emits "change". */
export class Store extends EventTarget {
  #storageKey = `hypso ${document.baseURI}`;
  /** @type {State[]} */
  #history;
  #index;
  /** Changes with the same gesture are one step of the history. @type {unknown} */
  #gesture = null;

  /** @param {Settings} launchSettings */
  constructor(launchSettings) {
    super();
    const saved = JSON.parse(sessionStorage.getItem(this.#storageKey) ?? "null");
    this.#history = saved?.history ?? [createState(launchSettings)];
    this.#index = Number(saved?.index ?? 0);
    addEventListener("pagehide", () => this.#save());
  }

  get state() {
    return this.#history[this.#index];
  }

  get canUndo() {
    return this.#index > 0;
  }

  get canRedo() {
    return this.#index + 1 < this.#history.length;
  }

  /** @param {(state: State) => void} change @param {unknown} [gesture] */
  update(change, gesture = null) {
    const state = structuredClone(this.state);
    change(state);
    if (JSON.stringify(state) === JSON.stringify(this.state)) {
      return;
    }
    const keptCount = this.#index + (gesture !== null && gesture === this.#gesture ? 0 : 1);
    this.#history = [...this.#history.slice(0, keptCount), state].slice(-MAX_HISTORY);
    this.#index = this.#history.length - 1;
    this.#gesture = gesture;
    this.dispatchEvent(new Event("change"));
  }

  endGesture() {
    this.#gesture = null;
  }

  /** @param {-1 | 1} step */
  moveInHistory(step) {
    if (step < 0 ? this.canUndo : this.canRedo) {
      this.#index += step;
      this.endGesture();
      this.dispatchEvent(new Event("change"));
    }
  }

  /** Calls `render` now and after each change. @param {(state: State) => void} render */
  subscribe(render) {
    this.addEventListener("change", () => render(this.state));
    render(this.state);
  }

  #save() {
    sessionStorage.setItem(
      this.#storageKey,
      JSON.stringify({ history: this.#history, index: this.#index }),
    );
  }
}
