// The blocked traffic that the user has dismissed in this browser. It shows again if the guest tries again.
/** @import { Blocked } from "../types.js" */

const STORAGE_KEY = "airlock-dismissed";
const MAX_KEPT = 5000;

/** @returns {Map<string, number>} */
function load() {
  try {
    return new Map(JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "[]"));
  } catch {
    return new Map();
  }
}

let lastSequences = load();
addEventListener("storage", () => (lastSequences = load()));

/** @param {{sandbox_id: string, id: string}} traffic */
export const trafficKey = ({ sandbox_id, id }) => `${sandbox_id} ${id}`;

/** @param {Blocked} blocked */
export const isDismissed = (blocked) =>
  blocked.last_sequence <= (lastSequences.get(trafficKey(blocked)) ?? -1);

/**
 * @param {Blocked[]} items
 * @param {boolean} dismissed
 */
export function setDismissed(items, dismissed) {
  for (const blocked of items) {
    lastSequences.delete(trafficKey(blocked));
    if (dismissed) lastSequences.set(trafficKey(blocked), blocked.last_sequence);
  }
  localStorage.setItem(STORAGE_KEY, JSON.stringify([...lastSequences].slice(-MAX_KEPT)));
}
