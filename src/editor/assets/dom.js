// Creates elements and formats numbers. Text is only ever set as text.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function createElement(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 */
export function createShape(tag, attributes, text = "") {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    shape.setAttribute(name, String(value));
  }
  shape.textContent = text;
  return shape;
}

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 */
export function findElement(selector) {
  return /** @type {T} */ (document.querySelector(selector));
}

/** The element that shows the errors about `field`. @param {string} field */
export function createErrorSlot(field) {
  const slot = createElement("p", { className: "error", role: "alert" });
  slot.dataset.error = field;
  return slot;
}

/**
 * Buttons of which one is pressed.
 * @param {Record<string, string>} labels By value.
 * @param {(value: string) => void} onSelect
 */
export function createSegmented(labels, onSelect) {
  const buttons = Object.entries(labels).map(([value, label]) =>
    createElement("button", { value }, label),
  );
  /** @param {string} value */
  const select = (value) => {
    for (const button of buttons) {
      button.ariaPressed = String(button.value === value);
    }
  };
  for (const button of buttons) {
    button.onclick = () => {
      select(button.value);
      onSelect(button.value);
    };
  }
  select(buttons[0].value);
  return { element: createElement("div", { className: "segmented" }, ...buttons), select };
}

/**
 * Sets a control's value, unless it already means that, so that typing is not disturbed.
 * @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} control
 * @param {string} value
 */
export function showValue(control, value) {
  if (
    control.value !== value &&
    !(control.type === "number" && control.validity.badInput && value === "")
  ) {
    control.value = value;
  }
}

/**
 * Calls `onMove` until the pointer of `start` is released.
 * @param {Element} element
 * @param {PointerEvent} start
 * @param {(event: PointerEvent) => void} onMove
 */
export function trackDrag(element, start, onMove, onEnd = () => {}) {
  const controller = new AbortController();
  const options = { signal: controller.signal };
  const end = () => {
    controller.abort();
    onEnd();
  };
  element.setPointerCapture(start.pointerId);
  element.addEventListener(
    "pointermove",
    (event) => onMove(/** @type {PointerEvent} */ (event)),
    options,
  );
  element.addEventListener("pointerup", end, options);
  element.addEventListener("pointercancel", end, options);
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** @param {number[]} span @param {number} fraction */
export function lerp([low, high], fraction) {
  return low + (high - low) * fraction;
}

/** @param {number[]} span @param {number} value */
export function normalize([low, high], value) {
  return (value - low) / (high - low);
}

/** @param {number} value @param {number} digits */
export function round(value, digits) {
  return Number(value.toFixed(digits));
}

/** With about `figures` significant figures of `span`. @param {number} height @param {number[]} span */
export function formatHeight(height, [low, high], figures = 4) {
  const digits = clamp(figures - 1 - Math.floor(Math.log10(high - low)), 0, 12);
  return Number.isNaN(height) ? "no data" : String(round(height, digits));
}

/** @param {number} share */
export function formatPercent(share) {
  return `${(100 * share).toFixed(2)}%`;
}

/** @param {string} path */
export function getFileName(path) {
  return path.split(/[\\/]/).findLast(Boolean) ?? path;
}
