/** @import { Blocked, Page } from "../types.js" */
import { BlockedList } from "../network/blocked_list.js";
import { h, html } from "../ui/html.js";
import { card, pageHeader } from "../ui/parts.js";
import { View } from "../ui/view.js";

export class BlockedPage extends View {
  /** @type {import("../ui/poll.js").Poll<Page<Blocked>>} */
  #blocked = this.poll(() => "/blocked");

  render() {
    return html`
      ${pageHeader("Blocked traffic", "What running and paused sandboxes tried, and their policies still block.")}
      ${card("Blocked", h(BlockedList, { blocked: this.#blocked, namesSandboxes: true }))}`;
  }
}
