// Connects the settings, the server and the views.

import { Charts } from "./charts.js";
import { adaptOutputToEngine, createOptionControls, INPUT_KEYS } from "./controls.js";
import { createElement, findElement, getFileName } from "./dom.js";
import { startFitting } from "./fitting.js";
import { MapView } from "./map-view.js";
import { createOutputControl } from "./output-control.js";
import { showFailure, showResult, showStatus } from "./result.js";
import { fetchLaunchSettings, toFailure, uploadFiles } from "./server.js";
import { Store } from "./store.js";
import { createTargetControl } from "./target-control.js";

const COPIED_MS = 1200;

const store = new Store(await fetchLaunchSettings());
const command = /** @type {HTMLInputElement} */ (findElement("#command"));

/** @param {File[]} files @param {"input" | "like"} role */
async function openFiles(files, role) {
  try {
    findElement("#map-size").textContent = "Copying…";
    const { input, output } = await uploadFiles(files);
    store.update((state) => {
      if (role === "like") {
        state.targets.like = input[0];
        return;
      }
      state.input = input;
      state.options.output = output;
      for (const key of INPUT_KEYS) {
        delete state.options[key];
      }
      adaptOutputToEngine(state.options);
    });
  } catch (error) {
    findElement("#map-size").textContent = "";
    showFailure(toFailure(error));
  }
}

/** @param {"input" | "like"} role */
function chooseFiles(role) {
  const picker = createElement("input", { type: "file", multiple: role === "input" });
  picker.onchange = () => openFiles([...(picker.files ?? [])], role);
  picker.click();
}

function enableDropping() {
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", event.dataTransfer?.types.includes("Files"));
  };
  document.ondragleave = () => document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    document.body.classList.remove("dropping");
    if (event.dataTransfer?.files.length) {
      event.preventDefault();
      openFiles([...event.dataTransfer.files], "input");
    }
  };
  findElement("#open").onclick = () => chooseFiles("input");
}

function enableHistory() {
  const undo = /** @type {HTMLButtonElement} */ (findElement("#undo"));
  const redo = /** @type {HTMLButtonElement} */ (findElement("#redo"));
  undo.onclick = () => store.moveInHistory(-1);
  redo.onclick = () => store.moveInHistory(1);
  store.subscribe(() => {
    undo.disabled = !store.canUndo;
    redo.disabled = !store.canRedo;
  });
  document.onchange = () => store.endGesture();
  document.onkeydown = (event) => {
    const key = event.key.toLowerCase();
    if ((event.ctrlKey || event.metaKey) && (key === "z" || key === "y")) {
      event.preventDefault();
      store.moveInHistory(key === "y" || event.shiftKey ? 1 : -1);
    }
  };
}

function enableThemes() {
  const { dataset } = document.documentElement;
  dataset.theme = localStorage.getItem("theme") ?? "";
  findElement("#theme").onclick = () => {
    const isDark = dataset.theme
      ? dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
    localStorage.setItem("theme", dataset.theme);
  };
}

function enableCopying() {
  const button = findElement("#copy");
  const label = button.textContent;
  command.onfocus = () => command.select();
  button.onclick = async () => {
    await navigator.clipboard.writeText(command.dataset.text ?? "");
    button.textContent = "Copied";
    setTimeout(() => Object.assign(button, { textContent: label }), COPIED_MS);
  };
}

createTargetControl(store, () => chooseFiles("like"));
createOptionControls(store);
createOutputControl(store);
enableDropping();
enableHistory();
enableThemes();
enableCopying();
const views = [new MapView(), new Charts(store)];

store.subscribe(({ input }) => {
  const name = getFileName(input[0]) + (input.length > 1 ? ` and ${input.length - 1} more` : "");
  findElement("#map-name").textContent = name;
  document.title = `${name} – hypso`;
});
startFitting(store, {
  onPending: () => showStatus("provisional"),
  onFrame: (frame) => {
    showFailure(null);
    showStatus(frame.report ? "exact" : "provisional");
    showResult(frame);
    for (const view of views) {
      view.show(frame);
    }
    findElement("#map-size").textContent = frame.size.join(" × ");
    // An input's value drops line breaks, which a file name may hold.
    command.dataset.text = frame.command;
    command.value = frame.command;
  },
  onFailure: (failure) => {
    findElement("#map-size").textContent = "";
    showStatus("failed");
    showFailure(failure);
  },
});
