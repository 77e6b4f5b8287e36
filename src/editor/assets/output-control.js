// Export and Save recipe.

/** @import { Store } from "./store.js" */
import { bindOption } from "./controls.js";
import { createElement, createErrorSlot, findElement } from "./dom.js";
import { cancelExport, exportMap, fetchExportProgress, saveRecipe, toFailure } from "./server.js";
import { toSettings } from "./store.js";

const PROGRESS_INTERVAL_MS = 100;
/** @type {Record<string, string>} */
const STAGE_LABELS = {
  read: "Reading",
  prepare: "Preparing",
  count: "Counting",
  ties: "Ordering ties",
  write: "Writing",
};

/** @param {string} message @returns {Promise<boolean>} */
function confirmReplacement(message) {
  const dialog = /** @type {HTMLDialogElement} */ (findElement("#confirm"));
  findElement("#confirm-text").textContent = message;
  findElement("#confirm-cancel").onclick = () => dialog.close();
  findElement("#confirm-replace").onclick = () => dialog.close("replace");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "replace");
  });
}

/** @param {Store} store */
export function createOutputControl(store) {
  const output = createElement("input", { ariaLabel: "Output", spellcheck: false });
  const recipe = createElement("input", {
    ariaLabel: "Recipe file",
    value: "recipe.toml",
    spellcheck: false,
  });
  const exportButton = createElement("button", { className: "primary" }, "Export");
  const saveButton = createElement("button", {}, "Save recipe");
  const bar = createElement("progress");
  const cancel = createElement(
    "button",
    { onclick: () => cancelExport().catch(showFailure) },
    "Cancel",
  );
  const progressRow = createElement("div", { className: "row" }, bar, cancel);
  const message = createElement("p", {
    id: "output-message",
    className: "muted",
    role: "status",
    hidden: true,
  });
  const errorSlot = createErrorSlot("output");
  const rows = [
    [output, exportButton],
    [recipe, saveButton],
  ].map((row) => createElement("div", { className: "row" }, ...row));
  findElement("#output").append(...rows, message, errorSlot);
  bindOption(store, "output", output);

  /** @param {string} text */
  const showMessage = (text) => Object.assign(message, { textContent: text, hidden: !text });
  store.subscribe(() => showMessage(""));

  /** @param {unknown} error */
  function showFailure(error) {
    const failure = toFailure(error);
    showMessage(failure.isCancelled ? "Cancelled; no file was changed." : "");
    errorSlot.textContent = failure.isCancelled ? "" : `Nothing was written. ${failure.message}`;
  }

  /** @param {(mayReplace: boolean) => Promise<string>} write Returns the message to show. */
  async function writeWithConfirmation(write, mayReplace = false) {
    errorSlot.textContent = "";
    try {
      showMessage(await write(mayReplace));
    } catch (error) {
      const failure = toFailure(error);
      showMessage("");
      if (!failure.needsConfirmation) {
        showFailure(failure);
      } else if (await confirmReplacement(failure.message)) {
        await writeWithConfirmation(write, true);
      }
    }
  }

  async function showProgress() {
    const progress = await fetchExportProgress().catch(() => null);
    if (progress && exportButton.disabled) {
      bar.value = progress.done / Math.max(progress.total, 1);
      showMessage(`${STAGE_LABELS[progress.stage]}…`);
    }
  }

  /** @param {boolean} mayReplace */
  async function runExport(mayReplace) {
    const settings = toSettings(store.state);
    const timer = setInterval(showProgress, PROGRESS_INTERVAL_MS);
    bar.value = 0;
    exportButton.disabled = true;
    message.before(progressRow);
    try {
      const report = await exportMap(settings, mayReplace);
      return `Wrote ${settings.output} in ${report.seconds.total.toFixed(2)} s.`;
    } finally {
      clearInterval(timer);
      exportButton.disabled = false;
      progressRow.remove();
    }
  }

  exportButton.onclick = () => writeWithConfirmation(runExport);
  saveButton.onclick = () => {
    return writeWithConfirmation(async (mayReplace) => {
      await saveRecipe(toSettings(store.state), recipe.value, mayReplace);
      return `Saved ${recipe.value}.`;
    });
  };
}
