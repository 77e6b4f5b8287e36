// Who may ask the server for what, and where it may write.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { createDirectory, runHypso, startEditor } from "./harness.js";

const root = createDirectory();
const working = join(root.path, "working");
mkdirSync(working);
symlinkSync(root.path, join(working, "link"));
symlinkSync(join(root.path, "dangling.png"), join(working, "dangling.png"));
runHypso(working, "generate", "-o", "map.png", "--size", "64");
const editor = await startEditor(working, "map.png", "-o", "../launch.png");
after(async () => {
  await editor.stop();
  root.remove();
});
const { port, searchParams } = new URL(editor.url);
const token = searchParams.get("token");
const settings = { input: ["map.png"], target: "linear", output: "out.png" };

async function send(path, { body, ...options } = {}) {
  const headers = { "Content-Type": "application/json", ...options.headers };
  const method = options.method ?? (body ? "POST" : "GET");
  const outgoing = request({ host: "127.0.0.1", port, path, method, headers, agent: false });
  // The server may answer and close before it has read a refused body.
  outgoing.on("error", () => {});
  outgoing.end(body && JSON.stringify(body));
  const [response] = await once(outgoing, "response");
  return { status: response.statusCode, text: await text(response) };
}

test("a request needs the token, the server's Host and its Origin", async () => {
  for (const path of [`/?token=${token}`, `/${token}/app.js`]) {
    assert.equal((await send(path)).status, 200);
    assert.equal(
      (await send(path, { headers: { Origin: `http://127.0.0.1:${port}` } })).status,
      200,
    );
    assert.equal((await send(path.replace(token, "0".repeat(32)))).status, 403);
    for (const headers of [
      { Host: `example.com:${port}` },
      { Origin: "http://example.com" },
      { Origin: "null" },
    ]) {
      assert.equal((await send(path, { headers })).status, 403);
    }
  }
  for (const path of ["/", "/?token=", "/app.js", "//launch"]) {
    assert.equal((await send(path)).status, 403);
  }
});

test("nothing is written outside the working directory, but the launch's output", async () => {
  const outside = [
    "../a.png",
    join(root.path, "a.png"),
    "link/a.png",
    "new/../../a.png",
    "link/new/a.png",
  ];
  for (const output of [...outside, "dangling.png"]) {
    assert.equal(
      (await send(`/${token}/export?replace=true`, { body: { ...settings, output } })).status,
      422,
      output,
    );
  }
  for (const path of outside) {
    const query = new URLSearchParams({ path: path.replace(".png", ".toml"), replace: true });
    assert.match(
      (await send(`/${token}/recipe?${query}`, { body: settings })).text,
      /outside the working directory/,
    );
  }
  for (const key of ["preview", "Save_Mapping", "band-masks", "temp-dir"]) {
    const response = await send(`/${token}/export`, { body: { ...settings, [key]: "../a.png" } });
    assert.match(response.text, /only at launch/);
  }
  assert.equal(
    (await send(`/${token}/uploads/1/..%2Fa.png`, { method: "PUT", body: {} })).status,
    422,
  );
  assert.deepEqual(readdirSync(root.path), ["working"]);
  assert.equal(
    (await send(`/${token}/export`, { body: { ...settings, output: "../launch.png" } })).status,
    200,
  );
  assert.deepEqual(readdirSync(root.path), ["launch.png", "working"]);
});

test("an input is never replaced, and another file only on confirmation", async () => {
  const toInput = await send(`/${token}/export?replace=true`, {
    body: { ...settings, output: "map.png" },
  });
  assert.match(toInput.text, /also an input/);
  const statuses = [];
  for (const query of ["", "", "?replace=true"]) {
    statuses.push((await send(`/${token}/export${query}`, { body: settings })).status);
  }
  assert.deepEqual(statuses, [200, 409, 200]);
});

test("oversized requests are refused", async () => {
  const histogram = "1,".repeat(530_000);
  assert.equal((await send(`/${token}/estimate`, { body: { histogram } })).status, 413);
  const headers = { "Content-Length": 2 ** 40 };
  assert.equal((await send(`/${token}/uploads/2/a.png`, { method: "PUT", headers })).status, 413);
  const mapId = Number(
    (await send(`/${token}/estimate`, { body: settings })).text.match(/"mapId":(\d+)/)[1],
  );
  const grid = { x: 0, y: 0, step: 0, width: 2 ** 20, height: 2 ** 20 };
  assert.match(
    (await send(`/${token}/layer`, { body: { mapId, grid } })).text,
    /must lie inside the map/,
  );
});
