/** @import { ClusterNode } from "../types.js" */
/** @import { ItemAction } from "../ui/bulk.js" */
import { isAdmin } from "../api/caller.js";
import { change, getAll } from "../api/client.js";
import { mebibytes } from "../ui/format.js";
import { localList } from "../ui/list.js";
import { badge, meter, pageHeader } from "../ui/parts.js";
import { SLOW } from "../ui/poll.js";
import { View } from "../ui/view.js";

/** @type {import("../ui/table.js").Column<ClusterNode>[]} */
const COLUMNS = [
  { title: "Name", kind: "wrap", cell: (node) => node.name, sort: "name", value: (node) => node.name },
  { title: "State", cell: (node) => badge(node.state), sort: "state", value: (node) => node.state },
  { title: "Region", cell: (node) => node.region ?? "–", sort: "region", value: (node) => node.region ?? "" },
  { title: "VMM", cell: (node) => node.runtime },
  { title: "Sandboxes", cell: (node) => node.sandboxes, sort: "sandboxes", value: (node) => node.sandboxes },
  {
    title: "Memory",
    cell: ({ used_mib, memory_mib }) =>
      meter(used_mib / memory_mib || 0, `${mebibytes(used_mib)} of ${mebibytes(memory_mib)}`),
    sort: "memory",
    value: (node) => node.used_mib,
  },
];

/** @type {ItemAction<ClusterNode>[]} */
const ACTIONS = [
  {
    label: "Resume",
    done: "Resumed",
    run: ({ name }) => change("POST", `/nodes/${encodeURIComponent(name)}:resume`),
  },
  {
    label: "Drain",
    done: "Began to drain",
    consequence: "A drained node's sandboxes move away, and it gets no new ones.",
    run: ({ name }) => change("POST", `/nodes/${encodeURIComponent(name)}:drain`),
  },
];

export class NodesPage extends View {
  /** @type {import("../ui/poll.js").Poll<ClusterNode[]>} */
  #nodes = this.poll(() => "/nodes", { ...SLOW, load: getAll });

  render() {
    return [
      pageHeader("Nodes", "The hosts that run sandboxes."),
      localList({
        noun: ["node", "nodes"],
        poll: this.#nodes,
        items: this.#nodes.data,
        columns: COLUMNS,
        defaultSort: "name",
        keyOf: (node) => node.id,
        nameOf: (node) => node.name,
        textOf: (node) => `${node.name} ${node.region ?? ""}`,
        group: { name: "state", values: ["ready", "draining", "unreachable"], of: (node) => node.state },
        empty: "No node has joined.",
        actions: isAdmin() ? ACTIONS : undefined,
      }),
    ];
  }
}
