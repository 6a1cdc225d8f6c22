// Traffic that was blocked, and that the present policy would block again.
//
// A guest decides when rows come, and could time one so that another host moves under the pointer. So rows keep
// their places until the user asks for another order, and new ones go at the end.
/** @import { Blocked, Page } from "../types.js" */
/** @import { Poll } from "../ui/poll.js" */
import { change } from "../api/client.js";
import { button } from "../ui/button.js";
import { options, valueOf } from "../ui/fields.js";
import { counted, nameOf, sandboxLink, sandboxOf, time } from "../ui/format.js";
import { html } from "../ui/html.js";
import {
  filterMenu,
  firstPageWith,
  localPage,
  matchesSearch,
  pager,
  searchBox,
} from "../ui/list_controls.js";
import { navigate, parameter } from "../ui/location.js";
import { runAction } from "../ui/notifications.js";
import { emptyState, loadingOrError } from "../ui/parts.js";
import { RowOrder } from "../ui/row_order.js";
import { View } from "../ui/view.js";
import { isDismissed, setDismissed, trafficKey } from "./dismissals.js";
import { DURATIONS, OfferChoices, ruleText, targetText } from "./traffic.js";

// The server lists at most 1,000. The rest is room for rows that no longer apply.
const MAX_ROWS = 2000;

/** @type {Map<string, (a: Blocked, b: Blocked) => number>} */
const ORDERS = new Map([
  ["host", (a, b) => a.host.localeCompare(b.host, undefined, { numeric: true })],
  ["-count", (a, b) => b.count - a.count],
]);

const showsDismissed = () => parameter("show") === "dismissed";

/** @typedef {{blocked: Poll<Page<Blocked>>, namesSandboxes?: boolean}} Props */

/** @extends {View<Props>} */
export class BlockedList extends View {
  /** @type {RowOrder<Blocked>} */
  #order = new RowOrder((row) => trafficKey(row));
  #choices = new OfferChoices();
  #duration = "";
  #filter = "";
  /** @type {Set<string>} The rows that there were when they were last put in order. */
  #known = new Set();
  /** @type {Map<string, string>} */
  #targets = new Map();

  #reorder() {
    this.#targets.clear();
    this.#order.reset();
    this.#known.clear();
  }

  /** @param {Blocked} blocked */
  #allow(blocked) {
    const { rule, opens } = this.#choices.chosen(trafficKey(blocked), blocked.offers);
    const body = { rules: [rule], for: this.#duration || undefined };
    return runAction(`Allow ${ruleText(rule)}`, async () => {
      await change("POST", `/sandboxes/${blocked.sandbox_id}/policy:allow`, body);
      return `Allowed ${opens}.`;
    });
  }

  /** @param {Blocked[]} items */
  #toggleDismissed(items) {
    setDismissed(items, !showsDismissed());
    for (const blocked of items) this.#order.remove(trafficKey(blocked));
  }

  /** @param {{key: string, item: Blocked, isGone: boolean}} row */
  #row({ key, item, isGone }) {
    const { blocked, namesSandboxes } = this.props;
    const isListed = !isGone || blocked.data?.data.some((each) => trafficKey(each) === key);
    // A row stands for every request that its rule would allow. Showing the latest would change its height.
    if (!this.#targets.has(key)) this.#targets.set(key, targetText(item));
    const allow = button("Allow", () => this.#allow(item), { kind: "primary" });
    return html`
      <li key=${key} class=${isListed ? null : "settled"}>
        <div class="description">
          <code>${this.#targets.get(key)}</code>
          ${
            item.offers.length > 0
              ? this.#choices.view(key, item.offers, "Allow")
              : html`<p class="offer">No allow rule would help: ${item.why}.</p>`
          }
          <p class="quiet one-line">
            ${namesSandboxes && [sandboxLink(sandboxOf(item)), " · "]}
            ${counted(item.count, ["time", "times"])} · ${time(item.last_time)}
          </p>
        </div>
        <div class="actions">
          <span class="outcome">${isListed ? item.offers.length > 0 && allow : "No longer applies"}</span>
          ${button(showsDismissed() ? "Restore" : "Dismiss", () => this.#toggleDismissed([item]), { readsOnly: true })}
        </div>
      </li>`;
  }

  /** @param {Blocked[]} listed */
  #rows(listed) {
    const filter = ["q", "show", "sort"].map(parameter).join("\n");
    if (filter !== this.#filter) this.#reorder();
    this.#filter = filter;
    const matches = listed.filter(
      (each) =>
        isDismissed(each) === showsDismissed() &&
        matchesSearch(`${targetText(each)} ${nameOf(sandboxOf(each))}`),
    );
    const compare = ORDERS.get(parameter("sort"));
    const rows = this.#order.update(compare ? matches.toSorted(compare) : matches, MAX_ROWS);
    // Rows that come to an empty list are in order already.
    if (!rows.some(({ key }) => this.#known.has(key))) this.#known = new Set(rows.map(({ key }) => key));
    return rows;
  }

  render() {
    const { blocked } = this.props;
    const listed = blocked.data?.data ?? [];
    const rows = this.#rows(listed);
    const page = localPage(rows);
    const dismissed = listed.filter(isDismissed).length;
    const fresh = rows.filter(({ key, isGone }) => !isGone && !this.#known.has(key)).length;
    const showNewest = () => {
      this.#reorder();
      navigate(firstPageWith({ sort: null }), { replace: true });
    };
    const toggleAll = () => this.#toggleDismissed(rows.map(({ item }) => item));
    const empty = parameter("q") || showsDismissed() ? "Nothing matches." : "Nothing is blocked.";
    return html`
      <div class="blocked">
        <div class="fresh">${fresh > 0 && button(`Show ${fresh} new`, showNewest, { readsOnly: true })}</div>
        <div class="toolbar">
          ${searchBox("Search hosts")}
          ${filterMenu("Show", "show", [
            ["", `Open (${listed.length - dismissed})`],
            ["dismissed", `Dismissed (${dismissed})`],
          ])}
          ${filterMenu("Sort by", "sort", [
            ["", "Newest"],
            ["host", "Host"],
            ["-count", "Most tries"],
          ])}
        </div>
        <div class="toolbar">
          <select aria-label="How long Allow lasts" onChange=${(/** @type {Event} */ event) => (this.#duration = valueOf(event))}>
            ${options(DURATIONS)}
          </select>
          ${button(showsDismissed() ? "Restore all" : "Dismiss all", toggleAll, {
            readsOnly: true,
            disabled: rows.length === 0 && "The list is empty.",
          })}
          ${pager(blocked.data && page)}
        </div>
        <div class="traffic-rows">
          ${blocked.data ? rows.length === 0 && emptyState(empty) : loadingOrError(blocked)}
          <ul>${page.rows.map((row) => this.#row(row))}</ul>
          ${blocked.data?.truncated && emptyState(this.props.namesSandboxes ? "This list is incomplete. A sandbox's own page has more." : "Older traffic is not listed.")}
        </div>
      </div>`;
  }
}
