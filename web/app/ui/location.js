// The URL's fragment, such as #/sandboxes?state=running, names the view and holds its filters.
import { withQuery } from "../api/client.js";
import { redraw } from "./html.js";

/** @typedef {Record<string, string | string[] | null>} QueryChanges */

export const currentPath = () => location.hash.slice(1).split("?")[0];

const query = () => new URLSearchParams(location.hash.match(/\?(.*)/)?.[1]);

/** @param {string} name */
export const parameter = (name) => query().get(name) ?? "";

/** @param {string} name */
export const parameters = (name) => query().getAll(name);

/**
 * The present URL with other parameters. Null or an empty string removes one.
 * @param {QueryChanges} changes
 */
export function hrefWith(changes) {
  const present = Object.fromEntries(
    [...query().keys()].map((name) => [encodeURIComponent(name), parameters(name)]),
  );
  return withQuery(`#${currentPath() || "/sandboxes"}`, { ...present, ...changes });
}

/**
 * @param {string} href
 * @param {{replace?: boolean}} [options]
 */
export function navigate(href, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href);
  redraw();
}
