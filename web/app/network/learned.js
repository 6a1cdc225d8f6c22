/** @import { Policy } from "../types.js" */
import { get } from "../api/client.js";
import { showDialog } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { runAction } from "../ui/notifications.js";
import { textBlock } from "../ui/parts.js";

/**
 * The policies here have only strings, numbers, lists and tables with plain keys, which TOML writes as JSON does.
 * @param {unknown} value
 * @returns {string}
 */
function inlineToml(value) {
  if (Array.isArray(value)) return `[${value.map(inlineToml).join(", ")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  return `{ ${setEntries(value)
    .map(([name, each]) => `${name} = ${inlineToml(each)}`)
    .join(", ")} }`;
}

/** @param {object} table */
const setEntries = (table) => Object.entries(table).filter(([, value]) => value !== null);

/** @param {Policy} policy */
const policyFile = (policy) =>
  setEntries(policy)
    .map(([name, value]) =>
      Array.isArray(value) && value.length > 0
        ? `${name} = [\n${value.map((item) => `  ${inlineToml(item)},\n`).join("")}]`
        : `${name} = ${inlineToml(value)}`,
    )
    .join("\n");

/** @param {string} policyPath */
export const showLearnedPolicy = (policyPath) =>
  runAction("Learn the policy", async () => {
    const { policy, complete } = await get(`${policyPath}:learned`);
    const body = html`
      <p>The narrowest policy for what this sandbox did, as a file for <code>--policy</code>.</p>
      ${!complete && html`<p class="error">Some traffic was not recorded, so rules may be missing.</p>`}
      ${textBlock("Policy file", policyFile(policy))}`;
    void showDialog({ title: "Learned policy", body });
  });
