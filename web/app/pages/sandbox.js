/** @import { Blocked, Page, Sandbox } from "../types.js" */
/** @import { Content } from "../ui/html.js" */
import { isReadOnly } from "../api/caller.js";
import { BlockedList } from "../network/blocked_list.js";
import { isDismissed } from "../network/dismissals.js";
import { TrafficHistory } from "../network/history.js";
import { PolicyEditor } from "../network/policy.js";
import { UrlCheck } from "../network/url_check.js";
import { hasEnded, sandboxButtons } from "../sandbox/actions.js";
import { details, problemOf } from "../sandbox/details.js";
import { Family } from "../sandbox/family.js";
import { Files } from "../sandbox/files.js";
import { Logs } from "../sandbox/logs.js";
import { Plots } from "../sandbox/plots.js";
import { Ports } from "../sandbox/ports.js";
import { Processes } from "../sandbox/processes.js";
import { Screen } from "../sandbox/screen.js";
import { Shell } from "../sandbox/terminal.js";
import { nameOf, sizes } from "../ui/format.js";
import { h, html } from "../ui/html.js";
import { navigate } from "../ui/location.js";
import { badge, card, emptyState, loadingOrError, pageHeader } from "../ui/parts.js";
import { View } from "../ui/view.js";

const TABS = {
  "": "Overview",
  network: "Network",
  traffic: "Traffic log",
  files: "Files",
  processes: "Processes",
  ports: "Ports",
  logs: "Logs",
  family: "Family",
};

/**
 * Views that call into the guest are shown only while it runs, so that looking never wakes it.
 * @param {Sandbox} sandbox
 * @param {Content} content
 */
function inGuest({ state }, content) {
  const obstacle = isReadOnly()
    ? "A read-only key cannot look inside a sandbox."
    : state !== "running" && `The sandbox is ${state}. This view needs it to run.`;
  return obstacle ? html`<div class="card">${emptyState(obstacle)}</div>` : content;
}

/** @typedef {{id: string, tab: string}} Props */

/** @extends {View<Props>} */
export class SandboxPage extends View {
  #path = `/sandboxes/${this.props.id}`;
  /** @type {import("../ui/poll.js").Poll<Sandbox>} */
  #sandbox = this.poll(() => this.#path);
  /** @type {import("../ui/poll.js").Poll<Page<Blocked>>} */
  #blocked = this.poll(() =>
    this.#sandbox.data && !hasEnded(this.#sandbox.data) ? `${this.#path}/blocked` : null,
  );

  #tabs() {
    const blocked = this.#blocked.data?.data.filter((each) => !isDismissed(each)).length ?? 0;
    const count = html`<span class="count" data-alert=${blocked > 0}>${blocked}<span class="visually-hidden"> blocked</span></span>`;
    const links = Object.entries(TABS).map(
      ([tab, title]) => html`
        <a href="#${this.#path}${tab && `/${tab}`}" aria-current=${tab === this.props.tab && "page"}>
          ${title} ${tab === "network" && count}
        </a>`,
    );
    return html`<nav class="tabs" aria-label="Sandbox">${links}</nav>`;
  }

  /** @param {Sandbox} sandbox */
  #blockedCard(sandbox) {
    return card(
      "Blocked",
      hasEnded(sandbox) ? emptyState("The sandbox has ended.") : h(BlockedList, { blocked: this.#blocked }),
    );
  }

  /** @param {Sandbox} sandbox */
  #tab(sandbox) {
    const { id } = sandbox;
    switch (this.props.tab) {
      case "":
        return [
          h(Plots, { sandbox }),
          details(sandbox),
          h(Screen, { id, isRunning: sandbox.state === "running" }),
        ];
      case "network":
        if (hasEnded(sandbox)) return this.#blockedCard(sandbox);
        return html`
          <div class="columns">
            ${this.#blockedCard(sandbox)}
            <div class="stack">${h(PolicyEditor, { id })}${h(UrlCheck, { id })}</div>
          </div>`;
      case "traffic":
        return h(TrafficHistory, { id });
      case "files":
        return inGuest(sandbox, h(Files, { owner: this.#path }));
      case "processes":
        return inGuest(sandbox, h(Processes, { id }));
      case "ports":
        return inGuest(sandbox, h(Ports, { id }));
      case "logs":
        return h(Logs, { id });
      case "family":
        return h(Family, { sandbox });
      default:
        return emptyState("A sandbox has no such tab.");
    }
  }

  render() {
    const sandbox = this.#sandbox.data;
    if (!sandbox) return [pageHeader("Sandbox", this.props.id), loadingOrError(this.#sandbox)];
    const isOverview = this.props.tab === "";
    const problem = problemOf(sandbox);
    const summary = problem
      ? html`<span class="error" title=${problem}>${problem}</span>`
      : `${sandbox.template} · ${sizes(sandbox.resources)}`;
    const buttons = sandboxButtons(sandbox, () => this.isShown && navigate("#/sandboxes"));
    // The terminal is only hidden under the other tabs, so it stays connected.
    return html`
      ${pageHeader(nameOf(sandbox), [html`<span role="status" aria-label="State">${badge(sandbox.state)}</span> `, " ", summary], buttons)}
      ${this.#tabs()}
      <div class="columns" hidden=${!isOverview}>
        ${h(Shell, { sandbox, isVisible: isOverview })}${isOverview && this.#blockedCard(sandbox)}
      </div>
      <div class="stack" key=${this.props.tab}>${this.#tab(sandbox)}</div>`;
  }
}
