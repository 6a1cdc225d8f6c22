// What the gateway decided, each at its time. The policy may have changed since.
/** @import { Decision } from "../types.js" */
import { time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { localList } from "../ui/list.js";
import { logReader } from "../ui/log_reader.js";
import { badge } from "../ui/parts.js";
import { View } from "../ui/view.js";
import { targetText } from "./traffic.js";

const MAX_KEPT = 2000;

/** @param {Decision} decision */
function verdictOf({ allowed, reason }) {
  if (allowed) return "allowed";
  return reason === "upstream" ? "failed" : "blocked";
}

/** @type {import("../ui/table.js").Column<Decision>[]} */
const COLUMNS = [
  { title: "Time", cell: (each) => time(each.time), sort: "time", value: (each) => each.sequence },
  { title: "Number", cell: (each) => each.sequence },
  { title: "Verdict then", cell: (each) => badge(verdictOf(each)) },
  { title: "Kind", cell: (each) => each.kind, sort: "kind", value: (each) => each.kind },
  {
    title: "Target",
    kind: "wrap",
    cell: (each) => html`<code>${targetText(each)}</code>`,
    sort: "host",
    value: (each) => each.host,
  },
  { title: "Why", kind: "wrap", cell: (each) => each.why },
];

/** @typedef {{id: string}} Props */

/** @extends {View<Props>} */
export class TrafficHistory extends View {
  /** @type {import("../ui/poll.js").Poll<{records: Decision[]}>} */
  #log = this.poll(() => `/sandboxes/${this.props.id}/egress`, { load: logReader("data", MAX_KEPT) });

  render() {
    return localList({
      noun: ["decision", "decisions"],
      poll: this.#log,
      items: this.#log.data?.records,
      columns: COLUMNS,
      defaultSort: "-time",
      keyOf: (each) => String(each.sequence),
      textOf: (each) => `${each.kind} ${targetText(each)} ${each.why ?? ""}`,
      group: { name: "verdict", values: ["allowed", "blocked", "failed"], of: verdictOf },
      empty: "No traffic yet.",
    });
  }
}
