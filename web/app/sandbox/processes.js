/** @import { Process } from "../types.js" */
import { change, getAll } from "../api/client.js";
import { time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { localList } from "../ui/list.js";
import { badge } from "../ui/parts.js";
import { ON_DEMAND } from "../ui/poll.js";
import { View } from "../ui/view.js";

const SIGTERM = 15;
const MAX_COMMAND_LENGTH = 300;

/** @param {Process} process */
function commandOf({ command }) {
  const text = command.join(" ");
  return text.length > MAX_COMMAND_LENGTH ? `${text.slice(0, MAX_COMMAND_LENGTH)}…` : text;
}

/** @type {import("../ui/table.js").Column<Process>[]} */
const COLUMNS = [
  {
    title: "Command",
    kind: "wrap",
    cell: (each) => html`<code>${commandOf(each)}</code>`,
    sort: "command",
    value: commandOf,
  },
  { title: "PID", cell: (each) => each.pid, sort: "pid", value: (each) => each.pid },
  {
    title: "State",
    cell: ({ state, exit_code }) => badge(state === "exited" ? `exited ${exit_code}` : state, state),
  },
  { title: "User", cell: (each) => each.user },
  {
    title: "Started",
    cell: (each) => each.started_at && time(each.started_at),
    sort: "started",
    value: (each) => each.started_at ?? "",
  },
];

/** @typedef {{id: string}} Props */

/** @extends {View<Props>} */
export class Processes extends View {
  #path = `/sandboxes/${this.props.id}/processes`;
  /** @type {import("../ui/poll.js").Poll<Process[]>} */
  #processes = this.poll(() => this.#path, { ...ON_DEMAND, load: getAll });

  render() {
    return localList({
      noun: ["process", "processes"],
      poll: this.#processes,
      items: this.#processes.data,
      columns: COLUMNS,
      defaultSort: "-started",
      keyOf: (each) => each.process_id,
      nameOf: (each) => `${each.command[0]} (${each.pid})`,
      textOf: (each) => `${each.pid} ${each.command.join(" ")}`,
      group: { name: "state", values: ["running", "exited"], of: (each) => each.state },
      empty: "No process was started through the API.",
      actions: [
        {
          label: "Terminate",
          done: "Sent SIGTERM to",
          run: (each) =>
            change("POST", `${this.#path}/${each.process_id}:signal`, { signal: SIGTERM, group: true }),
        },
        {
          label: "Kill",
          done: "Killed",
          consequence: "SIGKILL goes to the whole process group.",
          run: (each) => change("POST", `${this.#path}/${each.process_id}:kill`),
        },
      ],
    });
  }
}
