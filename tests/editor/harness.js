// Starts the real program and a browser. HYPSO and CHROMIUM name other executables.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export const HYPSO = resolve(
  process.env.HYPSO ?? join(import.meta.dirname, "../../target/debug/hypso"),
);

export function launchBrowser() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath });
}

export function createDirectory() {
  return mkdtempDisposableSync(join(tmpdir(), "hypso-test-"));
}

export function runHypso(cwd, ...args) {
  return execFileSync(HYPSO, args, { cwd, encoding: "utf8" });
}

export async function startEditor(cwd, ...args) {
  const server = spawn(HYPSO, ["edit", "--no-open", ...args], {
    cwd,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(server, "exit");
  const [url] = await once(createInterface(server.stdout), "line");
  const stop = () => {
    server.kill("SIGINT");
    return exited;
  };
  return { url, pid: server.pid, stop, [Symbol.asyncDispose]: stop };
}

export function waitForStatus(page, status) {
  return page.waitForSelector(`body[data-status=${status}]`);
}

export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, ...options });
  await page.addInitScript(() => {
    addEventListener("picture", (event) => Object.assign(window, { shownFrame: event.detail }));
  });
  await page.goto(url);
  return page;
}

/** Drags between two points, given as fractions of an element. */
export async function drag(page, selector, from, to) {
  const { x, y, width, height } = await page.locator(selector).boundingBox();
  await page.mouse.move(x + from[0] * width, y + from[1] * height);
  await page.mouse.down();
  await page.mouse.move(x + to[0] * width, y + to[1] * height, { steps: 8 });
  await page.mouse.up();
}

export async function dropFiles(page, files) {
  const encoded = Object.entries(files).map(([name, bytes]) => [name, bytes.toString("base64")]);
  await page.evaluate((entries) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of entries) {
      dataTransfer.items.add(new File([Uint8Array.fromBase64(text)], name));
    }
    document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
  }, encoded);
}
