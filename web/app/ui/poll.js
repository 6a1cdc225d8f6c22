// Keeps data from the server fresh, and knows when it is not.
import { get, messageOf } from "../api/client.js";
import { redraw } from "./html.js";

const INTERVAL_MS = 1500;
// A request that has taken this long marks the page as stale.
const LATE_MS = 4000;
// A repeating request that has taken this long is given up, and sent again.
const TIMEOUT_MS = 15_000;

/** For lists that are fetched whole, and for data that seldom changes. */
export const SLOW = { intervalMs: 5000 };
/** For calls into a guest, which count as activity and so must not repeat by themselves. */
export const ON_DEMAND = { intervalMs: Infinity };

/**
 * @template T
 * @typedef {object} PollOptions
 * @property {(path: string, signal: AbortSignal) => Promise<T>} [load]
 * @property {number} [intervalMs]
 * @property {boolean} [whileHidden] Whether to poll in a hidden tab too.
 */

/** @type {Set<Poll<any>>} */
const active = new Set();

/** @template T */
export class Poll {
  /** @type {T | undefined} After the path has changed, the old path's data stays until the answer comes. */
  data;
  error = "";
  /** The path that `data` is from. */
  loadedPath = "";
  /** @type {Date | undefined} */
  loadedAt;
  isLate = false;
  /** How many answers have come that the user's own actions asked for. */
  requestedLoads = 0;
  /** @type {string | null} */
  #path = null;
  #running = new AbortController();
  #pathOf;
  #options;

  /**
   * @param {() => string | null} pathOf Null means that there is nothing to ask for now.
   * @param {PollOptions<T>} options
   */
  constructor(pathOf, options) {
    this.#pathOf = pathOf;
    this.#options = { load: get, intervalMs: INTERVAL_MS, whileHidden: false, ...options };
  }

  get repeats() {
    return this.#options.intervalMs !== Infinity;
  }

  /** Whether `data` is from an earlier path. */
  get isBehind() {
    return this.loadedPath !== this.#pathOf();
  }

  /** Starts, or starts again if the path has changed. */
  follow() {
    const path = this.#pathOf();
    if (path === this.#path) return;
    this.#path = path;
    if (path === null) return this.stop();
    active.add(this);
    void this.refresh();
  }

  stop() {
    this.#running.abort();
    active.delete(this);
  }

  /** Asks now. The answer to an earlier request is dropped, since it may predate a change. */
  async refresh({ isRequested = false } = {}) {
    const path = this.#path;
    this.#running.abort();
    if (path === null || !active.has(this)) return;
    const { signal } = (this.#running = new AbortController());
    const late = setTimeout(() => {
      this.isLate = true;
      redraw();
    }, LATE_MS);
    const limit = this.repeats ? AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) : signal;
    const [result] = await Promise.allSettled([this.#options.load(path, limit)]);
    clearTimeout(late);
    if (signal.aborted) return;
    this.isLate = false;
    this.error = result.status === "rejected" ? messageOf(result.reason) : "";
    if (result.status === "fulfilled") {
      Object.assign(this, { data: result.value, loadedPath: path, loadedAt: new Date() });
      this.requestedLoads += Number(isRequested);
    } else if (path !== this.loadedPath || !this.repeats) {
      this.data = this.loadedAt = undefined;
    }
    redraw();
    if (!this.repeats) return;
    setTimeout(() => {
      if (!signal.aborted && (!document.hidden || this.#options.whileHidden)) void this.refresh();
    }, this.#options.intervalMs);
  }
}

export function refreshAll() {
  for (const poll of active) void poll.refresh({ isRequested: true });
}

/** Why the page may be out of date, and since when. Undefined if it is fresh. */
export function staleness() {
  const stale = [...active].filter((poll) => poll.repeats && (poll.isLate || (poll.error && poll.loadedAt)));
  if (stale.length === 0) return undefined;
  const times = stale.flatMap((poll) => poll.loadedAt?.getTime() ?? []);
  return {
    reason: stale.find((poll) => poll.error)?.error ?? "The server is slow to answer.",
    since: times.length > 0 ? new Date(Math.min(...times)) : undefined,
  };
}

document.addEventListener("visibilitychange", () => {
  for (const poll of active) if (poll.repeats && !document.hidden) void poll.refresh();
});
