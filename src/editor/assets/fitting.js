// Keeps the picture in step with the settings: an estimate at once, and then the exact result.

/** @import { Failure, Frame } from "./server.js" */
/** @import { Store } from "./store.js" */
import { fetchFrame, toFailure } from "./server.js";
import { toSettings } from "./store.js";

/** The exact result is requested once the settings have been still for this long. */
const SETTLE_MS = 120;
/** An estimate that takes longer is opening a map, and a newer one may supersede it. */
const SUPERSEDE_MS = 250;

/**
 * @param {Store} store
 * @param {object} handlers
 * @param {() => void} handlers.onPending
 * @param {(frame: Frame) => void} handlers.onFrame
 * @param {(failure: Failure) => void} handlers.onFailure
 */
export function startFitting(store, { onPending, onFrame, onFailure }) {
  let version = 0;
  let sentVersion = 0;
  let shownVersion = 0;
  let isWaiting = false;
  let timer = 0;

  /** @param {"estimate" | "measure"} kind @returns {Promise<boolean>} Whether it succeeded. */
  async function request(kind) {
    const ownVersion = version;
    try {
      const frame = await fetchFrame(kind, toSettings(store.state));
      // During a drag an estimate is worth showing even if it is one step behind.
      if (kind === "estimate" ? ownVersion > shownVersion : ownVersion === version) {
        shownVersion = ownVersion;
        onFrame(frame);
      }
      return true;
    } catch (error) {
      const failure = toFailure(error);
      if (ownVersion === version && failure.isCancelled) {
        timer = setTimeout(estimate, SETTLE_MS);
      } else if (ownVersion === version) {
        shownVersion = ownVersion;
        onFailure(failure);
      }
      return false;
    }
  }

  async function estimate() {
    const ownVersion = version;
    clearTimeout(timer);
    sentVersion = version;
    isWaiting = true;
    const hasSucceeded = await request("estimate");
    if (ownVersion !== sentVersion) {
      return;
    }
    isWaiting = false;
    if (ownVersion !== version) {
      estimate();
    } else if (hasSucceeded) {
      timer = setTimeout(request, SETTLE_MS, "measure");
    }
  }

  store.subscribe(() => {
    version += 1;
    onPending();
    clearTimeout(timer);
    if (isWaiting) {
      timer = setTimeout(estimate, SUPERSEDE_MS);
    } else {
      estimate();
    }
  });
}
