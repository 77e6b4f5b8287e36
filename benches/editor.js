// Times the editor in Chromium: HYPSO=target/release/hypso node benches/editor.js [SIZE...]

import { readFileSync } from "node:fs";
import {
  createDirectory,
  launchBrowser,
  openPage,
  runHypso,
  startEditor,
  waitForStatus,
} from "../tests/editor/harness.js";

const EDIT_COUNT = 1000;
/** Every this many edits, the exact result is awaited. */
const SETTLE_INTERVAL = 50;

/** @param {number} pid @param {string} field */
function readMebibytes(pid, field) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return Math.round(Number(status.match(`${field}:\\s+(\\d+)`)?.[1]) / 1024);
}

/** Runs in the page. The milliseconds from each slider move to its picture. @param {number} count */
async function timeEdits(count) {
  const slider = /** @type {HTMLInputElement} */ (
    document.querySelector("input[type=range][aria-label$=water]")
  );
  const times = [];
  for (let edit = 0; edit < count; edit++) {
    const share = 10 + ((slider.valueAsNumber + 7) % 70);
    const start = performance.now();
    const { promise, resolve } = Promise.withResolvers();
    const controller = new AbortController();
    const onPicture = (/** @type {CustomEvent} */ { detail }) => {
      if (Math.abs(100 * detail.bands[0].asked - share) < 0.1) {
        resolve(controller.abort());
      }
    };
    addEventListener("picture", onPicture, { signal: controller.signal });
    slider.valueAsNumber = share;
    slider.dispatchEvent(new Event("input"));
    await promise;
    times.push(performance.now() - start);
  }
  return times;
}

await using browser = await launchBrowser();
console.log(
  "| map | first picture, s | drag, median ms | drag, p95 ms | MiB after 50 edits | after 1,000 | peak |",
);
console.log("|---|---|---|---|---|---|---|");
for (const size of process.argv.length > 2 ? process.argv.slice(2) : ["1025", "8192", "16384"]) {
  using directory = createDirectory();
  runHypso(directory.path, "generate", "-o", "map.png", "--size", size);
  const start = performance.now();
  await using editor = await startEditor(directory.path, "map.png");
  await using page = await openPage(browser, editor.url);
  await page.waitForFunction(() => window.shownFrame);
  const firstSeconds = (performance.now() - start) / 1000;
  const times = [];
  const resident = [];
  while (times.length < EDIT_COUNT) {
    times.push(...(await page.evaluate(timeEdits, SETTLE_INTERVAL)));
    await waitForStatus(page, "exact");
    resident.push(readMebibytes(editor.pid, "VmRSS"));
  }
  times.sort((a, b) => a - b);
  const percentiles = [0.5, 0.95].map((share) => times[share * EDIT_COUNT].toFixed(0));
  const cells = [
    size,
    firstSeconds.toFixed(2),
    ...percentiles,
    resident[0],
    resident.at(-1),
    readMebibytes(editor.pid, "VmHWM"),
  ];
  console.log(`| ${cells.join(" | ")} |`);
}
