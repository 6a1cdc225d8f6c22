// A sandbox's policy. Each edit names only what it changes, so it cannot undo a concurrent one.
/** @import { Policy, Rule } from "../types.js" */
import { change } from "../api/client.js";
import { button } from "../ui/button.js";
import { showDialog } from "../ui/dialog.js";
import { itemsOf, select, textArea } from "../ui/fields.js";
import { time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { runAction } from "../ui/notifications.js";
import { badge, card, emptyState, facts, loadingOrError } from "../ui/parts.js";
import { View } from "../ui/view.js";
import { showLearnedPolicy } from "./learned.js";
import { DEFAULTS, DURATIONS, ruleText } from "./traffic.js";

export const RULES_HINT =
  "One on each line, such as api.example.com, GET example.com/v1, db.example.com:5432 or @github.";

const DEFAULT_TEXTS = { deny: "is blocked", ask: "is held while you are asked", allow: "is allowed" };

/** @param {Policy} policy */
const otherSettings = ({ ask_timeout, precedence, secrets = [], headers = [], proxy }) =>
  facts([
    ["A question waits for", ask_timeout],
    ["If both kinds match", precedence === "allow" && "The allow rule wins"],
    [
      "Secrets",
      secrets.map(({ env, name, hosts }) => `${env}=${name}${hosts ? `@${hosts}` : ""}`).join(", "),
    ],
    ["Headers", headers.map(({ host, set }) => `${Object.keys(set).join(", ")} for ${host}`).join("; ")],
    ["Proxy", proxy?.address],
  ]);

/** @typedef {{id: string}} Props */

/** @extends {View<Props>} */
export class PolicyEditor extends View {
  #path = `/sandboxes/${this.props.id}/policy`;
  /** @type {import("../ui/poll.js").Poll<Policy>} */
  #policy = this.poll(() => this.#path);

  #addAllowRules() {
    return showDialog({
      title: "Add allow rules",
      body: [
        textArea("Rules", "rules", { required: true, hint: RULES_HINT }),
        select("Duration", "duration", DURATIONS),
      ],
      submit: "Allow",
      action: async ({ rules, duration }) => {
        await change("POST", `${this.#path}:allow`, { rules: itemsOf(rules), for: duration || undefined });
      },
    });
  }

  #addDenyRules() {
    return showDialog({
      title: "Add deny rules",
      body: textArea("Rules", "rules", { required: true, hint: RULES_HINT }),
      submit: "Deny",
      action: async ({ rules }) => void (await change("PATCH", this.#path, { add_deny: itemsOf(rules) })),
    });
  }

  /** @param {string} present */
  #changeDefault(present) {
    const choices = DEFAULTS.toSorted(([a], [b]) => Number(b === present) - Number(a === present));
    return showDialog({
      title: "Change the default",
      body: select("Traffic that no rule covers", "verdict", choices),
      submit: "Save",
      action: async ({ verdict }) => void (await change("PATCH", this.#path, { default: verdict })),
    });
  }

  /**
   * @param {"allow" | "deny"} kind
   * @param {Rule} rule
   */
  #row(kind, rule) {
    const text = ruleText(rule);
    const remove = () =>
      runAction(`Remove ${text}`, async () => {
        if (kind === "deny") await change("PATCH", this.#path, { remove_deny: [rule] });
        else await change("POST", `${this.#path}:revoke`, { rules: [rule], exact: true });
        return `Removed the ${kind} rule ${text}.`;
      });
    const until = typeof rule === "object" && rule.until;
    return html`
      <li key="${kind} ${JSON.stringify(rule)}">
        ${badge(kind)}
        <span class="rule"><code>${text}</code>${until && html`<span class="quiet"> until ${time(until)}</span>`}</span>
        ${button("Remove", remove, { kind: "plain", name: `Remove ${text}` })}
      </li>`;
  }

  render() {
    const policy = this.#policy.data;
    if (!policy) return card("Policy", loadingOrError(this.#policy));
    const verdict = policy.default ?? "deny";
    const rows = /** @type {const} */ (["deny", "allow"]).flatMap((kind) =>
      (policy[kind] ?? []).map((rule) => this.#row(kind, rule)),
    );
    const content = html`
      <div class="toolbar">
        ${button("Add allow rules", () => this.#addAllowRules(), { kind: "primary" })}
        ${button("Add deny rules", () => this.#addDenyRules())}
      </div>
      <div class="toolbar">
        <p class="grow">Traffic that no rule covers <strong>${DEFAULT_TEXTS[verdict]}</strong>.</p>
        ${button("Change", () => this.#changeDefault(verdict), { kind: "plain", name: "Change the default" })}
      </div>
      ${rows.length > 0 ? html`<ul class="rules">${rows}</ul>` : emptyState("No rules.")}
      ${otherSettings(policy)}`;
    const learned = button("Learned policy", () => showLearnedPolicy(this.#path), { readsOnly: true });
    return card("Policy", content, learned);
  }
}
