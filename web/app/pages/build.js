/** @import { Build, LogLine } from "../types.js" */
import { counted, time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { matchesSearch, searchBox } from "../ui/list_controls.js";
import { logReader } from "../ui/log_reader.js";
import { badge, card, loadingOrError, pageHeader, textBlock } from "../ui/parts.js";
import { View } from "../ui/view.js";

const MAX_LINES = 5000;

/** @typedef {{id: string}} Props */

/** @extends {View<Props>} */
export class BuildPage extends View {
  /** @type {import("../ui/poll.js").Poll<{records: LogLine[], response: Build}>} */
  #build = this.poll(() => `/builds/${this.props.id}`, { load: logReader("log", MAX_LINES) });

  render() {
    if (!this.#build.data) return [pageHeader("Build", this.props.id), loadingOrError(this.#build)];
    const { records, response: build } = this.#build.data;
    const lines = records.map(({ message }) => message).filter(matchesSearch);
    const scope = records.length === MAX_LINES ? ` among the latest ${MAX_LINES}` : "";
    const log = html`
      <div class="toolbar">
        ${searchBox("Search the log")}<span class="pager quiet">${counted(lines.length, ["line", "lines"])}${scope}</span>
      </div>
      <div class="build-log">${textBlock("Log lines", lines.join("\n"))}</div>`;
    const summary = html`${badge(build.state)} ${build.tags.map((tag) => `${tag} · `)}started ${time(build.created_at)}`;
    return [
      pageHeader(`Build of ${build.template}`, summary),
      card("Log", log),
      build.error &&
        card("Error", html`<div class="padded error">${textBlock("Error message", build.error)}</div>`),
    ];
  }
}
