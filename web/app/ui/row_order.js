/**
 * Keeps rows in their places while the data changes, so that a click lands on the row that the user aimed at.
 * @template T
 */
export class RowOrder {
  /** @type {Map<string, T>} */
  #rows = new Map();
  #keyOf;

  /** @param {(item: T) => string} keyOf */
  constructor(keyOf) {
    this.#keyOf = keyOf;
  }

  /**
   * New items go at the end. An item that is no longer listed keeps its place, and is marked as gone.
   * @param {T[]} items
   * @param {number} [maxRows] No rows are added beyond this many.
   */
  update(items, maxRows = Infinity) {
    const listed = new Map(items.map((item) => [this.#keyOf(item), item]));
    for (const [key, item] of listed) {
      if (this.#rows.has(key) || this.#rows.size < maxRows) this.#rows.set(key, item);
    }
    return [...this.#rows].map(([key, item]) => ({ key, item, isGone: !listed.has(key) }));
  }

  /** @param {string} key */
  remove(key) {
    this.#rows.delete(key);
  }

  /** The next update takes the order of its items. */
  reset() {
    this.#rows.clear();
  }
}
