// Search, filters, sort order and paging. Their state is the URL's query.
/** @import { Noun } from "./format.js" */
/** @import { QueryChanges } from "./location.js" */
/** @import { Content } from "./html.js" */
import { button } from "./button.js";
import { options, valueOf } from "./fields.js";
import { counted } from "./format.js";
import { html } from "./html.js";
import { hrefWith, navigate, parameter, parameters } from "./location.js";

export const PAGE_SIZE = 20;

/**
 * @template T
 * @typedef {object} ListPage
 * @property {T[]} rows
 * @property {number} offset
 * @property {number} [total]
 * @property {string} [previous] A URL.
 * @property {string} [next]
 */

/** @param {QueryChanges} changes A list starts at its first page again when these change. */
export const firstPageWith = (changes) => hrefWith({ ...changes, page: null, cursor: null });

/**
 * @param {string} label
 * @param {string} [name]
 */
export function searchBox(label, name = "q") {
  // One search is one step of the history, not one for each key.
  /** @param {Event} event */
  const search = (event) =>
    navigate(firstPageWith({ [name]: valueOf(event) }), { replace: !!parameter(name) });
  return html`<input type="search" aria-label=${label} placeholder=${label} value=${parameter(name)} onInput=${search} />`;
}

/** @param {string} text */
export const matchesSearch = (text) => text.toLowerCase().includes(parameter("q").trim().toLowerCase());

/** @type {(label: string, name: string, choices: [string, string][]) => Content} */
export const filterMenu = (label, name, choices) => html`
  <select aria-label=${label} value=${parameter(name)}
    onChange=${(/** @type {Event} */ event) => navigate(firstPageWith({ [name]: valueOf(event) }))}>
    ${options(choices)}
  </select>`;

/**
 * Links that filter by one parameter, each with its number of matches.
 * @param {string} name
 * @param {Record<string, number>} counts
 */
export function filterLinks(name, counts) {
  /** @type {(value: string, count: number) => Content} */
  const link = (value, count) => html`
    <a href=${firstPageWith({ [name]: value })} aria-current=${parameter(name) === value}>
      ${value || "all"} <span class="count">${count.toLocaleString("en")}</span>
    </a>`;
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  return html`
    <div class="filters" role="group" aria-label="Filter by ${name}">
      ${link("", total)}${Object.entries(counts).map(([value, count]) => link(value, count))}
    </div>`;
}

/**
 * The page that the URL names, of a list that is here whole.
 * @template T
 * @param {T[]} items
 * @returns {ListPage<T>}
 */
export function localPage(items) {
  const last = Math.max(Math.ceil(items.length / PAGE_SIZE), 1);
  const number = Math.min(Math.max(parseInt(parameter("page")) || 1, 1), last);
  const offset = (number - 1) * PAGE_SIZE;
  return {
    rows: items.slice(offset, offset + PAGE_SIZE),
    offset,
    total: items.length,
    previous: number > 1 ? hrefWith({ page: number > 2 ? String(number - 1) : null }) : undefined,
    next: number < last ? hrefWith({ page: String(number + 1) }) : undefined,
  };
}

/** The URL keeps the cursor of each page so far, because the server pages only forwards. */
export const currentCursor = () => parameters("cursor").at(-1);

/**
 * @template T
 * @param {import("../types.js").Page<T>} page
 * @returns {ListPage<T>}
 */
export function serverPage({ data, next_cursor, total }) {
  const cursors = parameters("cursor");
  return {
    rows: data,
    offset: cursors.length * PAGE_SIZE,
    total,
    previous: cursors.length > 0 ? hrefWith({ cursor: cursors.slice(0, -1) }) : undefined,
    next: next_cursor ? hrefWith({ cursor: [...cursors, next_cursor] }) : undefined,
  };
}

/**
 * @param {ListPage<unknown> | undefined} page
 * @param {Noun} [noun]
 * @param {boolean} [isLoading] The page's cursor is not to be used, since it is from another URL.
 */
export function pager(page, noun, isLoading = false) {
  const { rows = [], offset = 0, total, previous, next } = page ?? {};
  const range =
    rows.length > 0 && (previous || next || total === undefined)
      ? `${offset + 1}–${offset + rows.length}`
      : "";
  const summary = [range, total !== undefined && (noun ? counted(total, noun) : range && total)]
    .filter(Boolean)
    .join(" of ");
  /** @type {(label: string, name: string, href?: string) => Content} */
  const step = (label, name, href) =>
    button(label, () => href && navigate(href), {
      name,
      readsOnly: true,
      disabled: isLoading ? "Loading…" : !href && "There is no such page.",
    });
  return html`
    <div class="pager">
      <span class="quiet">${summary}</span>${step("‹", "Previous page", previous)}${step("›", "Next page", next)}
    </div>`;
}
