// The page in Chromium, against the real server.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import {
  createDirectory,
  drag,
  dropFiles,
  HYPSO,
  launchBrowser,
  openPage,
  runHypso,
  startEditor,
  waitForStatus,
} from "./harness.js";

const browser = await launchBrowser();
after(() => browser.close());

/** Opens the editor in a directory that holds map.png. Any error in the page fails the test. */
async function openEditor(context, args = ["map.png", "-o", "out.png"]) {
  const directory = createDirectory();
  runHypso(directory.path, "generate", "-o", "map.png", "--size", "300x200");
  const editor = await startEditor(directory.path, ...args);
  const page = await openPage(browser, editor.url);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  context.after(async () => {
    await page.close();
    await editor.stop();
    directory.remove();
    assert.deepEqual(errors, []);
  });
  await page.waitForFunction(() => window.shownFrame?.report);
  const click = (name) => page.getByRole("button", { name, exact: true }).click();
  const getCommand = async () => {
    await waitForStatus(page, "exact");
    return page.inputValue("#command");
  };
  const toPath = (name) => join(directory.path, name);
  /** Exports, and asserts that the copied command writes the same bytes. */
  const assertExportMatchesCommand = async (name = "out.png") => {
    const command = await getCommand();
    await click("Export");
    await page.getByText(`Wrote ${name}`).waitFor();
    renameSync(toPath(name), toPath("exported"));
    execSync(command, { cwd: directory.path, env: { PATH: dirname(HYPSO) } });
    assert.ok(readFileSync(toPath(name)).equals(readFileSync(toPath("exported"))), command);
    renameSync(toPath(name), toPath("exported"));
    return command;
  };
  return { page, editor, directory, click, getCommand, toPath, assertExportMatchesCommand };
}

test("bands are edited by slider, keyboard and chart, and export as the command does", async (context) => {
  const { page, click, getCommand, assertExportMatchesCommand } = await openEditor(context);
  await page.getByLabel("Share slider of water").fill("70");
  assert.match(await getCommand(), /water=70@0.3,land=25@0.8,snow=5/);
  assert.match(await page.innerText("#result"), /water\s+0.3\s+70.00%\s+70.00%/);
  await page.locator("#histogram-chart .handle").first().press("ArrowRight");
  assert.match(await getCommand(), /water=70@0.31,/);
  await drag(page, "#sorted-chart .handle >> nth=0", [0.5, 0.5], [-8, 0.5]);
  assert.match(await getCommand(), /water=[345]\d\b/);
  await click("Add band");
  await page.getByLabel("Name of band 1").fill("sea");
  await click("Remove snow");
  await page.getByLabel("Method").selectOption("smooth");
  assert.match(await assertExportMatchesCommand(), /sea=.*hills=.*--method smooth/);
});

test("every other kind of target exports as the command does", async (context) => {
  const { page, click, directory, assertExportMatchesCommand } = await openEditor(context);
  await click("Histogram");
  await drag(page, "#histogram-chart", [0.3, 0.8], [0.9, 0.1]);
  assert.match(await assertExportMatchesCommand(), /--histogram '?([\d.]+,){31}/);
  await click("Curve");
  await drag(page, "#sorted-chart", [0.62, 0.5], [0.62, 0.55]);
  assert.match(await assertExportMatchesCommand(), /--curve '?0:0,40:0.2,[\d.:]+,80:0.45/);
  await click("Preset");
  await page.getByLabel("Preset", { exact: true }).selectOption("mars");
  await page.getByLabel("Strength slider").fill("0.5");
  assert.match(await assertExportMatchesCommand(), /--strength 0.5 --target mars/);
  runHypso(directory.path, "generate", "-o", "other.png", "--size", "64", "--seed", "5");
  await click("Reference");
  await page.getByLabel("Or its path").fill("other.png");
  await page.keyboard.press("Enter");
  await page.getByLabel("Engine").selectOption("unity");
  assert.match(await assertExportMatchesCommand("out.raw"), /--engine unity --like other.png/);
});

test("generated terrain has a command that makes it, and a recipe that holds it", async (context) => {
  const { page, click, directory, toPath, assertExportMatchesCommand } = await openEditor(context, [
    "-o",
    "out.png",
  ]);
  await assertExportMatchesCommand();
  await page.getByLabel("Recipe file").fill("saved/world.toml");
  await click("Save recipe");
  await page.getByText("Saved saved/world.toml").waitFor();
  runHypso(directory.path, "reshape", "--recipe", "saved/world.toml");
  assert.ok(readFileSync(toPath("out.png")).equals(readFileSync(toPath("exported"))));
});

test("undo, redo and a reload keep the settings", async (context) => {
  const { page, click, getCommand } = await openEditor(context);
  const initial = await getCommand();
  await drag(page, "[aria-label='Share slider of snow']", [0.15, 0.5], [0.6, 0.5]);
  const dragged = await getCommand();
  assert.notEqual(dragged, initial);
  await page.reload();
  assert.equal(await getCommand(), dragged);
  await click("Undo");
  assert.equal(await getCommand(), initial);
  await page.keyboard.press("Control+Shift+Z");
  assert.equal(await getCommand(), dragged);
});

test("a bad value shows its error beside its control, and the picture stays", async (context) => {
  const { page } = await openEditor(context);
  const readPicture = () => page.locator("#map-canvas").evaluate((canvas) => canvas.toDataURL());
  const picture = await readPicture();
  for (const [label, text, slot, message] of [
    ["Top height of water", "0.9", "target", /tops must increase/],
    ["Range", "5:1", "range", /5/],
    ["Strength", "2", "strength", /expected 0 to 1/],
  ]) {
    await page.getByLabel(label, { exact: true }).fill(text);
    await waitForStatus(page, "failed");
    assert.match(await page.innerText(`[data-error~=${slot}]`), message);
    assert.equal(await readPicture(), picture);
    await page.keyboard.press("Control+Z");
    await waitForStatus(page, "exact");
  }
});

test("the cursor and the profile show real texels, with a split sea", async (context) => {
  const { page, click, toPath } = await openEditor(context);
  const heights = Float32Array.from(
    { length: 64 * 64 },
    (_, index) => Math.max((index % 64) - 47, 0) * 100,
  );
  writeFileSync(toPath("coast.r32"), heights);
  await dropFiles(page, { "coast.r32": readFileSync(toPath("coast.r32")) });
  await page.waitForFunction(() => window.shownFrame.outputId);
  assert.match(await page.innerText("#result"), /water\s+480\s+40.00%\s+39.99%/);
  const { width, height } = await page.locator("#map-canvas").boundingBox();
  await page.hover("#map-canvas", { position: { x: width / 2 + 0.44 * height, y: height / 2 } });
  const [, x, before] = (await page.innerText("#readout")).match(/x (\d+)\s.*\sbefore\s+(\d+)/);
  assert.equal(Number(before), (x - 47) * 100);
  await click("Profile");
  await drag(page, "#map-canvas", [0.45, 0.2], [0.7, 0.5]);
  assert.match(await page.getAttribute("#profile path.after", "d"), /^M.*L/);
});

test("a dropped file's name stays text, and a corrupt one loses nothing", async (context) => {
  const { page, click, toPath, getCommand, assertExportMatchesCommand } = await openEditor(context);
  const name = "-<img src=x onerror=alert(1)> $(touch pwned) 'a'";
  await page.getByLabel("Share of water").fill("55");
  await dropFiles(page, { "broken.png": Buffer.from("not a PNG") });
  await waitForStatus(page, "failed");
  assert.match(await page.innerText("#banner"), /^broken.png: /);
  await click("Undo");
  assert.match(await getCommand(), /map.png .*water=55/);
  writeFileSync(toPath(`${name}.png`), readFileSync(toPath("map.png")));
  await dropFiles(page, { [`${name}.png`]: readFileSync(toPath("map.png")) });
  await page.getByText(`${name}.png`, { exact: true }).waitFor();
  await assertExportMatchesCommand(`${name}-reshaped.png`);
  assert.equal(await page.locator("img").count(), 0);
  assert.ok(!existsSync(toPath("pwned")));
});

test("replacing a file asks first, and a stopped server is reported", async (context) => {
  const { page, click, editor, toPath } = await openEditor(context);
  writeFileSync(toPath("out.png"), "precious");
  await click("Export");
  await click("Cancel");
  assert.equal(readFileSync(toPath("out.png"), "utf8"), "precious");
  await click("Export");
  await click("Replace");
  await page.getByText("Wrote out.png").waitFor();
  assert.equal(readFileSync(toPath("out.png"), "latin1").slice(1, 4), "PNG");
  await editor.stop();
  await page.getByLabel("Share of water").fill("12");
  await waitForStatus(page, "failed");
  assert.match(await page.innerText("#banner"), /server has stopped/);
  assert.equal(await page.getByLabel("Share of water").inputValue(), "12");
});
