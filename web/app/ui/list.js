// A list with search, filters, sorting, counts, pages and actions on the selected items.
/** @import { ItemAction } from "./bulk.js" */
/** @import { Noun } from "./format.js" */
/** @import { Content } from "./html.js" */
/** @import { ListPage } from "./list_controls.js" */
/** @import { Poll } from "./poll.js" */
/** @import { Column } from "./table.js" */
import { applyAction } from "./bulk.js";
import { button } from "./button.js";
import { time } from "./format.js";
import { h, html } from "./html.js";
import { filterLinks, localPage, matchesSearch, pager, searchBox } from "./list_controls.js";
import { hrefWith, parameter } from "./location.js";
import { runAction } from "./notifications.js";
import { emptyState, loadingOrError } from "./parts.js";
import { Table } from "./table.js";
import { View } from "./view.js";

/**
 * @template T
 * @typedef {object} ListOptions
 * @property {Noun} noun
 * @property {Poll<any>} poll
 * @property {Column<T>[]} columns
 * @property {string} defaultSort
 * @property {(item: T) => string} keyOf
 * @property {(item: T) => string} [nameOf] By default, the key.
 * @property {Content} empty What to say if there is nothing, and no filter is set.
 * @property {Content} [controls] More filters.
 * @property {ItemAction<T>[]} [actions]
 */

/**
 * @template T
 * @typedef {object} ListContents
 * @property {ListPage<T> | undefined} page
 * @property {boolean} isFiltered
 * @property {Content} [search]
 * @property {Content} [filters]
 * @property {() => Promise<T[]>} [loadAll] The matches of every page.
 */

/** @param {Poll<any>} poll One that does not repeat. */
const refreshControls = (poll) => [
  button("Refresh", () => poll.refresh({ isRequested: true }), { readsOnly: true }),
  poll.loadedAt && html`<small>As of ${time(poll.loadedAt)}</small>`,
];

/**
 * @template T
 * @extends {View<ListOptions<T> & ListContents<T>>}
 */
class List extends View {
  /** @type {Map<string, T>} */
  #selected = new Map();
  #filter = "";

  /** @param {ItemAction<T>} action */
  async #apply(action) {
    const { noun, keyOf, nameOf = keyOf } = this.props;
    const succeeded = await applyAction(action, [...this.#selected.values()], { noun, nameOf });
    for (const item of succeeded) this.#selected.delete(keyOf(item));
  }

  #selectAll() {
    const filter = this.#filter;
    return runAction("Select all", async () => {
      const items = (await this.props.loadAll?.()) ?? [];
      if (filter === this.#filter)
        this.#selected = new Map(items.map((item) => [this.props.keyOf(item), item]));
    });
  }

  /** @param {ItemAction<T>[]} actions */
  #selectionBar(actions) {
    const disabled = this.#selected.size === 0 && "Nothing is selected.";
    return html`
      <div class="actions" role="group" aria-label="Selection">
        <span class="selected-count quiet">${this.#selected.size} selected</span>
        ${actions.map((action) =>
          button(action.label, () => this.#apply(action), {
            disabled,
            kind: action.consequence ? "danger" : undefined,
          }),
        )}
        ${button("Select all", () => this.#selectAll(), { kind: "plain" })}
        ${button("Clear", () => this.#selected.clear(), { kind: "plain", disabled })}
      </div>`;
  }

  render() {
    const { noun, poll, columns, defaultSort, keyOf, nameOf = keyOf, actions, page, isFiltered } = this.props;
    // An action must not reach items that a new filter hides.
    const filter = hrefWith({ page: null, cursor: null, sort: null, panel: null });
    if (filter !== this.#filter) this.#selected.clear();
    this.#filter = filter;
    const table = page?.rows.length
      ? h(Table, {
          label: noun[1],
          columns: /** @type {Column<any>[]} */ (columns),
          rows: page.rows,
          sort: parameter("sort") || defaultSort,
          keyOf: /** @type {(item: any) => string} */ (keyOf),
          nameOf: /** @type {(item: any) => string} */ (nameOf),
          selected: actions && this.#selected,
          version: `${location.hash} ${poll.loadedPath} ${poll.requestedLoads}`,
        })
      : emptyState(isFiltered || page?.previous ? `No ${noun[1]} match.` : this.props.empty);
    return html`
      <div class="card list">
        <div class="toolbar">
          ${this.props.search ?? searchBox(`Search ${noun[1]}`)}${this.props.controls}${this.props.filters}
          ${!poll.repeats && refreshControls(poll)}
          ${!actions && pager(page, noun, poll.isBehind)}
        </div>
        ${actions && html`<div class="toolbar">${this.#selectionBar(actions)}${pager(page, noun, poll.isBehind)}</div>`}
        ${page ? table : loadingOrError(poll)}
      </div>`;
  }
}

/**
 * A list that the server searches, sorts and pages.
 * @template T
 * @param {ListOptions<T> & ListContents<T>} props
 */
export const serverList = (props) => h(List, /** @type {any} */ (props));

const collator = new Intl.Collator(undefined, { numeric: true });

/**
 * @template T
 * @param {T[]} items
 * @param {Column<T>[]} columns
 * @param {string} sort
 */
function sorted(items, columns, sort) {
  const value = columns.find((column) => column.sort === sort.replace(/^-/, ""))?.value;
  if (!value) return items;
  const ascending = items.toSorted((a, b) => collator.compare(String(value(a)), String(value(b))));
  return sort.startsWith("-") ? ascending.reverse() : ascending;
}

/**
 * A list that is here whole.
 * @template T
 * @param {ListOptions<T> & {
 *   items: T[] | undefined,
 *   textOf(item: T): string,
 *   group?: {name: string, values: string[], of(item: T): string},
 * }} props A search looks in `textOf`. `group` adds a filter with counts.
 */
export function localList({ items, textOf, group, ...options }) {
  const found = items?.filter((item) => matchesSearch(textOf(item))) ?? [];
  const chosen = group && parameter(group.name);
  /** @param {string} value */
  const inGroup = (value) => found.filter((item) => group?.of(item) === value);
  const matches = sorted(
    chosen ? inGroup(chosen) : found,
    options.columns,
    parameter("sort") || options.defaultSort,
  );
  return serverList({
    ...options,
    page: items && localPage(matches),
    isFiltered: Boolean(chosen || parameter("q")),
    filters:
      group &&
      filterLinks(group.name, Object.fromEntries(group.values.map((each) => [each, inGroup(each).length]))),
    loadAll: async () => matches,
  });
}
