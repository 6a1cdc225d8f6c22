/** @import { Page, Secret } from "../types.js" */
import { isReadOnly } from "../api/caller.js";
import { getAll } from "../api/client.js";
import { runOperation } from "../api/operations.js";
import { RULES_HINT } from "../network/policy.js";
import { DEFAULTS } from "../network/traffic.js";
import { createRequest } from "../sandbox/create_request.js";
import { SourceFields } from "../sandbox/source_fields.js";
import { button } from "../ui/button.js";
import { submittedValues } from "../ui/dialog.js";
import { checkbox, input, select, textArea } from "../ui/fields.js";
import { sandboxLink } from "../ui/format.js";
import { h, html, redraw } from "../ui/html.js";
import { navigate } from "../ui/location.js";
import { runAction } from "../ui/notifications.js";
import { card, pageHeader } from "../ui/parts.js";
import { ON_DEMAND } from "../ui/poll.js";
import { View } from "../ui/view.js";

/** @type {[string, string][]} */
const TIMEOUTS = [
  ["", "Never"],
  ["1h", "After 1 hour"],
  ["1d", "After 1 day"],
  ["7d", "After 7 days"],
];

/** @type {(label: string, name: string) => import("../ui/html.js").Content} */
const sizeField = (label, name) =>
  input(label, name, { type: "number", min: 1, placeholder: "As the template" });

/** @type {(title: string, ...content: import("../ui/html.js").Content[]) => import("../ui/html.js").Content} */
const section = (title, ...content) => card(title, html`<div class="stack padded">${content}</div>`);

export class NewSandboxPage extends View {
  /** @type {import("../ui/poll.js").Poll<Page<{name: string, rules: string[] | null}>>} */
  #presets = this.poll(() => "/presets", ON_DEMAND);
  /** @type {import("../ui/poll.js").Poll<Secret[]>} */
  #secrets = this.poll(() => "/secrets", { ...ON_DEMAND, load: getAll });
  /** @type {Set<number>} */
  #secretRows = new Set();
  #rowsAdded = 0;
  #isStarting = false;

  /** @param {SubmitEvent} event */
  async #submit(event) {
    const values = submittedValues(event);
    if (this.#isStarting || isReadOnly()) return;
    this.#isStarting = true;
    redraw();
    const name = values.name.trim();
    await runAction(`Start ${name || "a sandbox"}`, async () => {
      const id = await runOperation("POST", "/sandboxes", createRequest(values));
      // A user who has gone elsewhere stays there.
      if (this.isShown) navigate(`#/sandboxes/${id}`);
      return html`Started ${sandboxLink({ id, name })}.`;
    });
    this.#isStarting = false;
    redraw();
  }

  #presetChoices() {
    const boxes = this.#presets.data?.data.map(({ name, rules }) =>
      checkbox(`@${name}`, `preset-${name}`, { title: rules?.join(", ") }),
    );
    return html`<fieldset class="presets"><legend>Presets to allow</legend>${boxes ?? this.#presets.error}</fieldset>`;
  }

  /** @param {number} row */
  #secretRow(row) {
    const secrets = this.#secrets.data ?? [];
    return html`
      <div class="fields" key=${row}>
        ${select(
          "Secret",
          `secret-${row}`,
          secrets.map(({ name }) => [name, name]),
        )}
        ${input("Variable", `variable-${row}`, { required: true, placeholder: "API_KEY" })}
        ${input("Hosts", `hosts-${row}`, { placeholder: "Those it is bound to" })}
        ${button("Remove", () => this.#secretRows.delete(row), { kind: "plain" })}
      </div>`;
  }

  render() {
    const addSecret = button("Add a secret", () => this.#secretRows.add(++this.#rowsAdded), {
      disabled:
        !this.#secrets.data?.length && (this.#secrets.error || "There are no secrets to choose from."),
    });
    return html`
      ${pageHeader("New sandbox", "It is suspended after six idle hours, and wakes on use.")}
      <form class="stack narrow" onSubmit=${this.#submit.bind(this)}>
        ${section(
          "Machine",
          input("Name", "name", { placeholder: "Optional" }),
          h(SourceFields, {}),
          html`<div class="fields">${sizeField("vCPUs", "vcpu")}${sizeField("Memory (MiB)", "memory_mib")}${sizeField("Disk (MiB)", "disk_mib")}</div>`,
        )}
        ${section(
          "Network",
          select("Traffic that no rule covers", "verdict", DEFAULTS),
          this.#presetChoices(),
          html`<div class="fields">${textArea("Allow rules", "allow", { hint: RULES_HINT })}${textArea("Deny rules", "deny", { hint: "A deny rule wins over an allow rule." })}</div>`,
        )}
        ${section(
          "Secrets",
          html`<p class="quiet">The variable holds a placeholder, which the gateway replaces in requests to the hosts. The hosts also need an allow rule.</p>`,
          [...this.#secretRows].map((row) => this.#secretRow(row)),
          html`<div>${addSecret}</div>`,
        )}
        ${section(
          "More",
          html`<div class="fields">${textArea("Environment", "env", { hint: "NAME=VALUE on each line." })}${textArea("Metadata", "metadata", { hint: "NAME=VALUE on each line." })}</div>`,
          select("Delete it", "timeout", TIMEOUTS),
        )}
        <div class="submit-bar">
          <button class="primary" aria-disabled=${this.#isStarting || isReadOnly()}>Start the sandbox</button>
        </div>
      </form>`;
  }
}
