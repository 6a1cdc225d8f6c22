// Actions on one or several items of a list.
/** @import { Noun } from "./format.js" */
import { messageOf } from "../api/client.js";
import { confirmAction } from "./dialog.js";
import { counted } from "./format.js";
import { runAction } from "./notifications.js";

const CONCURRENCY = 4;
const MAX_NAMED = 10;

/**
 * @template T
 * @typedef {object} ItemAction
 * @property {string} label Such as "Delete".
 * @property {string} done Such as "Deleted".
 * @property {(item: T) => Promise<unknown>} run
 * @property {string} [consequence] If there is one, the user must confirm.
 */

/** @type {(texts: string[], separator: string) => string} */
const abbreviate = (texts, separator) =>
  texts.slice(0, MAX_NAMED).join(separator) +
  (texts.length > MAX_NAMED ? ` and ${texts.length - MAX_NAMED} more` : "");

/**
 * Applies an action to each item, and names those for which it failed.
 * @template T
 * @param {ItemAction<T>} action
 * @param {T[]} items
 * @param {{noun: Noun, nameOf(item: T): string}} naming
 * @returns {Promise<T[]>} The items for which it succeeded.
 */
export async function applyAction({ label, done, run, consequence }, items, { noun, nameOf }) {
  const isSingle = items.length === 1;
  const subject = isSingle ? nameOf(items[0]) : counted(items.length, noun);
  const names = isSingle ? "" : `${abbreviate(items.map(nameOf), ", ")}. `;
  if (consequence && !(await confirmAction(`${label} ${subject}?`, names + consequence, label))) return [];
  /** @type {T[]} */
  const succeeded = [];
  /** @type {string[]} */
  const failures = [];
  const queue = items.values();
  const work = async () => {
    for (const item of queue) {
      await run(item).then(
        () => succeeded.push(item),
        (error) => failures.push(isSingle ? messageOf(error) : `${nameOf(item)}: ${messageOf(error)}`),
      );
    }
  };
  await runAction(`${label} ${subject}`, async () => {
    await Promise.all(Array.from({ length: CONCURRENCY }, work));
    if (failures.length === 0) return `${done} ${subject}.`;
    const tally = isSingle ? "" : `${succeeded.length} succeeded and ${failures.length} failed. `;
    throw new Error(tally + abbreviate(failures, "; "));
  });
  return succeeded;
}
