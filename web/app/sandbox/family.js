// The tree of a sandbox's forks and snapshots.
/** @import { Page, Relative, Sandbox } from "../types.js" */
/** @import { Content } from "../ui/html.js" */
import { change, withQuery } from "../api/client.js";
import { button } from "../ui/button.js";
import { confirmAction } from "../ui/dialog.js";
import { nameOf, sandboxLink, time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { runAction } from "../ui/notifications.js";
import { badge, card, emptyState, loadingOrError } from "../ui/parts.js";
import { SLOW } from "../ui/poll.js";
import { View } from "../ui/view.js";
import { hasEnded } from "./actions.js";

/** @typedef {{sandbox: Sandbox}} Props */

/** @extends {View<Props>} */
export class Family extends View {
  /** @type {import("../ui/poll.js").Poll<Page<Relative>>} */
  #lineage = this.poll(() => `/sandboxes/${this.props.sandbox.id}/lineage`, SLOW);

  /** @param {Relative} snapshot */
  async #rollBack(snapshot) {
    const { sandbox } = this.props;
    const title = `Roll ${nameOf(sandbox)} back to ${nameOf(snapshot)}`;
    if (!(await confirmAction(`${title}?`, "Its present files and processes will be lost.", "Roll back")))
      return;
    await runAction(title, async () => {
      await change("POST", `/sandboxes/${sandbox.id}:rollback`, { snapshot: snapshot.id });
      return `Rolled ${nameOf(sandbox)} back to ${nameOf(snapshot)}.`;
    });
  }

  /** @param {Relative} relative */
  #label(relative) {
    const { sandbox } = this.props;
    const created = html`<span class="quiet">${time(relative.created_at)}</span>`;
    if (relative.kind === "sandbox") {
      const name =
        relative.id === sandbox.id
          ? html`<strong>${nameOf(relative)} (this one)</strong>`
          : sandboxLink(relative);
      return [name, badge(relative.state ?? "deleted"), created];
    }
    const disabled = hasEnded(sandbox) && "The sandbox has ended.";
    return [
      html`<a href=${withQuery("#/snapshots", { q: relative.id })}>${nameOf(relative)}</a>`,
      badge("snapshot"),
      created,
      button("Roll back", () => this.#rollBack(relative), {
        kind: "plain",
        name: `Roll back to ${nameOf(relative)}`,
        disabled,
      }),
    ];
  }

  render() {
    const lineage = this.#lineage.data;
    if (!lineage) return card("Forks and snapshots", loadingOrError(this.#lineage));
    const ids = new Set(lineage.data.map(({ id }) => id));
    const oldestFirst = lineage.data.toSorted((a, b) => Date.parse(a.created_at) - Date.parse(b.created_at));
    const children = Map.groupBy(oldestFirst, ({ parent_id }) =>
      parent_id && ids.has(parent_id) ? parent_id : null,
    );
    /** @type {(parent: string | null) => Content} */
    const branch = (parent) =>
      children.has(parent) &&
      html`<ul>${children.get(parent)?.map((each) => html`<li key=${each.id}><div>${this.#label(each)}</div>${branch(each.id)}</li>`)}</ul>`;
    return card("Forks and snapshots", [
      html`<div class="tree">${branch(null)}</div>`,
      lineage.data.length <= 1 && emptyState("This sandbox has no forks and no snapshots."),
      lineage.truncated && emptyState("The family is larger than the part shown."),
    ]);
  }
}
