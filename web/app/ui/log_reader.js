import { get, withQuery } from "../api/client.js";

/**
 * Makes a poll's `load` that asks only for the records after the last one, and keeps the latest.
 * @template {{sequence: number}} T
 * @param {string} field Where the response has its records.
 * @param {number} maxKept
 * @returns {(path: string, signal: AbortSignal) => Promise<{records: T[], response: any}>}
 */
export function logReader(field, maxKept) {
  /** @type {T[]} */
  let records = [];
  return async (path, signal) => {
    const response = await get(withQuery(path, { after: records.at(-1)?.sequence }), signal);
    signal.throwIfAborted();
    records = [...records, ...response[field]].slice(-maxKept);
    return { records, response };
  };
}
