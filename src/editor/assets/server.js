// The requests to hypso. src/editor/frame.rs describes a frame's fields.

/**
 * @typedef {Record<string, string | number | string[]>} Settings
 * @typedef {{ x: number, y: number, step: number, width: number, height: number }} Grid
 *
 * @typedef {object} Report
 * @property {{ name: string, asked: number, achieved: number, slope: number | null }[]} bands
 * @property {{ percent: number, before: number, after: number }[]} percentiles
 * @property {{ share: number } | null} ocean
 * @property {{ z_scale: number | null, z_location: number | null, height_span: number } | null} engine
 * @property {number | null} largest_gap
 * @property {number} split_levels
 * @property {number} nodata_texels
 * @property {number} filled_texels
 * @property {number} tiles
 * @property {string} weights
 * @property {{ total: number }} seconds
 *
 * @typedef {object} Frame
 * @property {number} mapId
 * @property {number | null} outputId
 * @property {string} command
 * @property {Report | null} report
 * @property {number[]} size
 * @property {string} unit
 * @property {number[]} inputSpan
 * @property {number[]} unchangedSpan
 * @property {number[]} range
 * @property {number[]} window
 * @property {number | null} seaLevel
 * @property {{ name: string, asked: number, top: number }[]} bands
 * @property {number[]} sortedBefore
 * @property {number[]} sortedAfter
 * @property {{ value: number, outputs: number[] } | null} split
 * @property {Float32Array} table
 */

const STOPPED_MESSAGE =
  "The editor's server has stopped. Your settings are kept here: copy the command below, and " +
  "run it with edit in place of reshape to continue.";
const STATUS_FORBIDDEN = 403;
const STATUS_TOO_LARGE = 413;

export class Failure extends Error {
  /** The settings that it is about, the likeliest first. */
  fields = ["input"];
  isCancelled = false;
  needsConfirmation = false;
}

/** @param {unknown} error */
export function toFailure(error) {
  return error instanceof Failure ? error : new Failure(STOPPED_MESSAGE, { cause: error });
}

/** @param {string} method @param {string} path @param {object} [body] */
async function send(method, path, body) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(path, {
    method,
    headers: isJson ? { "Content-Type": "application/json" } : {},
    body: isJson ? JSON.stringify(body) : body,
  });
  if (response.ok) {
    return response;
  }
  if (response.headers.get("Content-Type") === "application/json") {
    throw Object.assign(new Failure(), await response.json());
  }
  if (response.status === STATUS_TOO_LARGE) {
    throw new Failure("Too large: the limits are 1 MiB of settings and 16 GiB for a dropped file.");
  }
  throw new Failure(response.status === STATUS_FORBIDDEN ? STOPPED_MESSAGE : await response.text());
}

/** @returns {Promise<Settings>} */
export async function fetchLaunchSettings() {
  return (await send("GET", "launch")).json();
}

/**
 * @param {"estimate" | "measure"} kind
 * @param {Settings} settings
 * @returns {Promise<Frame>}
 */
export async function fetchFrame(kind, settings) {
  const buffer = await (await send("POST", kind, settings)).arrayBuffer();
  const start = Uint32Array.BYTES_PER_ELEMENT;
  const [length] = new Uint32Array(buffer, 0, 1);
  const fields = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, start, length)));
  return { ...fields, table: new Float32Array(buffer, start + length) };
}

/** @param {number} mapId @param {number | null} outputId @param {Grid} grid */
export async function fetchLayer(mapId, outputId, grid) {
  return new Float32Array(
    await (await send("POST", "layer", { mapId, outputId, grid })).arrayBuffer(),
  );
}

/** @param {Settings} settings @param {boolean} replace @returns {Promise<Report>} */
export async function exportMap(settings, replace) {
  return (await send("POST", `export?replace=${replace}`, settings)).json();
}

/** @returns {Promise<{ stage: string, done: number, total: number } | null>} */
export async function fetchExportProgress() {
  return (await send("GET", "export")).json();
}

export async function cancelExport() {
  await send("DELETE", "export");
}

/** @param {Settings} settings @param {string} path @param {boolean} replace */
export async function saveRecipe(settings, path, replace) {
  await send("POST", `recipe?${new URLSearchParams({ path, replace: String(replace) })}`, settings);
}

/** @param {File[]} files @returns {Promise<{ input: string[], output: string }>} */
export async function uploadFiles(files) {
  const batch = `uploads/${Date.now()}`;
  for (const file of files) {
    await send("PUT", `${batch}/${encodeURIComponent(file.name)}`, file);
  }
  return (await send("GET", batch)).json();
}
