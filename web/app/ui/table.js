/** @import { Content } from "./html.js" */
import { html, redraw } from "./html.js";
import { firstPageWith, PAGE_SIZE } from "./list_controls.js";
import { RowOrder } from "./row_order.js";
import { View } from "./view.js";

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: T) => Content} cell
 * @property {string} [sort] The value of the parameter `sort` that sorts by this column.
 * @property {(item: T) => string | number} [value] What a list that is here whole is sorted by.
 * @property {"wrap" | "buttons"} [kind]
 */

/**
 * @template T
 * @typedef {object} TableProps
 * @property {string} label
 * @property {Column<T>[]} columns
 * @property {T[]} rows
 * @property {string} sort
 * @property {(item: T) => string} keyOf
 * @property {(item: T) => string} nameOf
 * @property {Map<string, T>} [selected] With this, each row has a checkbox.
 * @property {string} version The rows are put in order whenever this changes, even under the pointer.
 */

/**
 * While the pointer is over a table, its rows keep their places.
 * @template T
 * @extends {View<TableProps<T>>}
 */
export class Table extends View {
  #order = new RowOrder(this.props.keyOf);
  #isPointedAt = false;
  #version = "";

  /** @param {PointerEvent} event */
  #trackPointer(event) {
    const isPointedAt = event.type === "pointermove" && event.pointerType !== "touch";
    if (isPointedAt !== this.#isPointedAt) redraw();
    this.#isPointedAt = isPointedAt;
  }

  /** @param {Column<T>} column */
  #heading({ title, sort, kind }) {
    if (kind === "buttons") return html`<th><span class="visually-hidden">${title}</span></th>`;
    if (!sort) return html`<th>${title}</th>`;
    const order = { [sort]: "ascending", [`-${sort}`]: "descending" }[this.props.sort];
    const href = firstPageWith({ sort: order === "ascending" ? `-${sort}` : sort });
    return html`<th aria-sort=${order} class="sortable"><a href=${href}>${title}</a></th>`;
  }

  /**
   * @param {string} label
   * @param {T[]} items
   * @param {Map<string, T>} selected
   */
  #checkbox(label, items, selected) {
    const { keyOf } = this.props;
    const count = items.filter((item) => selected.has(keyOf(item))).length;
    const isChecked = count > 0 && count === items.length;
    const toggle = () => {
      for (const item of items) {
        if (isChecked) selected.delete(keyOf(item));
        else selected.set(keyOf(item), item);
      }
      redraw();
    };
    return html`
      <input type="checkbox" aria-label=${label} checked=${isChecked} indeterminate=${count > 0 && !isChecked}
        onChange=${toggle} />`;
  }

  render() {
    const { label, columns, nameOf, selected, version } = this.props;
    if (!this.#isPointedAt || version !== this.#version) this.#order.reset();
    this.#version = version;
    const rows = this.#order.update(this.props.rows, PAGE_SIZE);
    const items = rows.map(({ item }) => item);
    /** @param {(typeof rows)[0]} row */
    const rowView = ({ key, item, isGone }) => html`
      <tr key=${key} class=${isGone ? "gone" : null} title=${isGone ? "No longer on this page" : null}>
        ${selected && html`<td class="select">${this.#checkbox(`Select ${nameOf(item)}`, [item], selected)}</td>`}
        ${columns.map(({ title, cell, kind }) => html`<td class=${kind} data-title=${title}>${cell(item)}</td>`)}
      </tr>`;
    const track = this.#trackPointer.bind(this);
    return html`
      <table aria-label=${label}>
        <thead>
          <tr>
            ${selected && html`<td class="select">${this.#checkbox("Select this page", items, selected)}</td>`}
            ${columns.map((column) => this.#heading(column))}
          </tr>
        </thead>
        <tbody onPointerMove=${track} onPointerLeave=${track}>${rows.map(rowView)}</tbody>
      </table>`;
  }
}
