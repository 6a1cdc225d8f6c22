/** @import { Resources } from "../types.js" */
import { html } from "./html.js";

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), UNITS.length - 1);
  const value = count / 1024 ** power;
  return `${Number(value.toFixed(value < 100 ? 1 : 0))} ${UNITS[power]}`;
}

/** @param {number} mib */
export const mebibytes = (mib) => bytes(mib * 2 ** 20);

/** @param {Resources} resources */
export const sizes = ({ vcpu, memory_mib, disk_mib }) =>
  `${vcpu} vCPU · ${mebibytes(memory_mib)} · ${mebibytes(disk_mib)} disk`;

/** @typedef {[one: string, many: string]} Noun */

/** @type {(count: number, noun: Noun) => string} */
export const counted = (count, [one, many]) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/**
 * A time in the user's time zone. The date is omitted if it is today.
 * @param {string | Date} value
 */
export function time(value) {
  const date = new Date(value);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = isToday
    ? date.toLocaleTimeString()
    : date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return html`<time datetime=${date.toISOString()}>${text}</time>`;
}

/** @typedef {{id: string, name?: string | null}} Named */

/**
 * The name, or else the prefix of the id that `airlock ls` shows.
 * @param {Named} item
 */
export const nameOf = ({ id, name }) => name || id.slice(0, 12);

/** @param {Named} sandbox */
export const sandboxLink = (sandbox) => html`<a href="#/sandboxes/${sandbox.id}">${nameOf(sandbox)}</a>`;

/** @param {{sandbox_id: string, sandbox_name: string | null}} item */
export const sandboxOf = (item) => ({ id: item.sandbox_id, name: item.sandbox_name });
