// How traffic, rules and offers are written.
/** @import { Offer, Rule } from "../types.js" */
/** @import { Content } from "../ui/html.js" */
import { options, valueOf } from "../ui/fields.js";
import { html, redraw } from "../ui/html.js";

/** @typedef {{host: string, port?: number | null, method?: string | null, path?: string | null}} Target */

/** @param {Target} target */
export function targetText({ method, host, port, path }) {
  const place = `${host}${port && port !== 443 ? `:${port}` : ""}${path ?? ""}`;
  return method ? `${method} ${place}` : place;
}

/**
 * A rule in its short form, followed by what that form cannot say. Its `until` is left out.
 * @param {Rule} rule
 */
export function ruleText(rule) {
  if (typeof rule === "string") return rule;
  const more = Object.entries(rule)
    .filter(([name]) => name !== "host" && name !== "until")
    .map(([name, value]) => `${name}: ${[value].flat().join(", ")}`);
  return more.length > 0 ? `${rule.host} (${more.join("; ")})` : rule.host;
}

/** @type {[string, string][]} */
export const DURATIONS = [
  ["", "Until removed"],
  ["10m", "For 10 minutes"],
  ["1h", "For 1 hour"],
  ["1d", "For 1 day"],
];

/** @type {[string, string][]} */
export const DEFAULTS = [
  ["deny", "Block it"],
  ["ask", "Hold it and ask me"],
  ["allow", "Allow it"],
];

/** The offer that the user has picked in each row. Until then it is the first, which is the narrowest. */
export class OfferChoices {
  /** @type {Map<string, string>} */
  #picked = new Map();

  /** @type {(row: string, offers: Offer[]) => Offer} */
  chosen = (row, offers) => offers.find(({ rule }) => ruleText(rule) === this.#picked.get(row)) ?? offers[0];

  /** @type {(row: string, offers: Offer[], verb: string) => Content} */
  view = (row, offers, verb) => {
    const { rule, opens } = this.chosen(row, offers);
    /** @param {Event} event */
    const pick = (event) => {
      this.#picked.set(row, valueOf(event));
      redraw();
    };
    const rules = offers.map((offer) => ruleText(offer.rule));
    const menu = html`
      <select aria-label="Rule to add" value=${ruleText(rule)} onChange=${pick}>
        ${options(rules.map((each) => [each, each]))}
      </select>`;
    return html`<p class="offer">${verb} opens ${opens}.</p>${offers.length > 1 && menu}`;
  };
}
