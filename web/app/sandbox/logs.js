/** @import { LogLine } from "../types.js" */
import { time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { localList } from "../ui/list.js";
import { logReader } from "../ui/log_reader.js";
import { badge } from "../ui/parts.js";
import { View } from "../ui/view.js";

const MAX_KEPT = 2000;

/** @param {LogLine} line */
const fieldsOf = ({ fields = {} }) =>
  Object.entries(fields)
    .map(([name, value]) => `${name}=${value}`)
    .join(" ");

/** @type {import("../ui/table.js").Column<LogLine>[]} */
const COLUMNS = [
  { title: "Time", cell: (line) => time(line.time), sort: "time", value: (line) => line.sequence },
  { title: "Level", cell: (line) => badge(line.level), sort: "level", value: (line) => line.level },
  {
    title: "Message",
    kind: "wrap",
    cell: (line) => html`${line.message} <code class="quiet">${fieldsOf(line)}</code>`,
  },
];

/** @typedef {{id: string}} Props */

/** @extends {View<Props>} */
export class Logs extends View {
  /** @type {import("../ui/poll.js").Poll<{records: LogLine[]}>} */
  #log = this.poll(() => `/sandboxes/${this.props.id}/logs`, { load: logReader("data", MAX_KEPT) });

  render() {
    return localList({
      noun: ["entry", "entries"],
      poll: this.#log,
      items: this.#log.data?.records,
      columns: COLUMNS,
      defaultSort: "-time",
      keyOf: (line) => String(line.sequence),
      textOf: (line) => `${line.level} ${line.message} ${fieldsOf(line)}`,
      group: { name: "source", values: ["sandbox", "process"], of: (line) => line.source ?? "" },
      empty: "The log is empty.",
    });
  }
}
