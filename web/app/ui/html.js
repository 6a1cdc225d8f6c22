// Rendering, with Preact and htm. State lives in plain fields: whoever changes one calls redraw().
// No string is ever parsed as HTML.
import htm from "../vendor/htm.mjs";
import { h, render } from "../vendor/preact.mjs";
import { recoverFocus } from "./focus.js";

export { h };

/** @typedef {import("../vendor/preact.mjs").ComponentChildren} Content */

/**
 * Escapes the control characters that could hide or reorder the surrounding text.
 * @param {string} text
 */
export const escapeControls = (text) =>
  text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** @type {(child: any) => any} */
const escapeChild = (child) => {
  if (Array.isArray(child)) return child.map(escapeChild);
  return typeof child === "string" ? escapeControls(child) : child;
};

/**
 * @this {number[]}
 * @param {string} tag
 * @param {Record<string, any> | null} attributes
 * @param {any[]} children
 */
function createElement(tag, attributes, ...children) {
  // Turns off htm's cache of static elements, because one element may be shown in several places at once.
  this[0] = 3;
  for (const name of ["title", "aria-label"]) {
    if (attributes?.[name]) attributes[name] = escapeControls(attributes[name]);
  }
  return h(tag, attributes, ...children.map(escapeChild));
}

/** htm drops white space that contains a line break, so a space that matters must be within a line. */
export const html = htm.bind(createElement);

let draw = () => {};
let isDrawScheduled = false;

export function redraw() {
  if (isDrawScheduled) return;
  isDrawScheduled = true;
  queueMicrotask(() => {
    isDrawScheduled = false;
    draw();
    recoverFocus();
  });
}

/**
 * @param {Element} parent
 * @param {() => Content} root
 */
export function mount(parent, root) {
  draw = () => render(root(), parent);
  draw();
}
