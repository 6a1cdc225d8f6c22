/** @import { Build, Page } from "../types.js" */
import { time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { localList } from "../ui/list.js";
import { badge, pageHeader } from "../ui/parts.js";
import { SLOW } from "../ui/poll.js";
import { View } from "../ui/view.js";

const MAX_LISTED = 1000;

/** @type {import("../ui/table.js").Column<Build>[]} */
const COLUMNS = [
  {
    title: "Template",
    kind: "wrap",
    cell: (each) => html`<a href="#/builds/${each.id}">${each.template}</a>`,
    sort: "template",
    value: (each) => each.template,
  },
  { title: "Tags", kind: "wrap", cell: (each) => each.tags.join(", ") },
  { title: "State", cell: (each) => badge(each.state), sort: "state", value: (each) => each.state },
  { title: "Error", kind: "wrap", cell: (each) => each.error?.split("\n")[0] },
  {
    title: "Started",
    cell: (each) => time(each.created_at),
    sort: "started",
    value: (each) => each.created_at,
  },
];

export class BuildsPage extends View {
  /** @type {import("../ui/poll.js").Poll<Page<Build>>} */
  #builds = this.poll(() => `/builds?limit=${MAX_LISTED}`, SLOW);

  render() {
    const scope = this.#builds.data?.next_cursor ? `The latest ${MAX_LISTED} builds` : "Builds";
    return [
      pageHeader("Builds", `${scope} of templates, with their logs.`),
      localList({
        noun: ["build", "builds"],
        poll: this.#builds,
        items: this.#builds.data?.data,
        columns: COLUMNS,
        defaultSort: "-started",
        keyOf: (each) => each.id,
        textOf: (each) => [each.id, each.template, ...each.tags, each.error].join(" "),
        group: { name: "state", values: ["waiting", "building", "ready", "error"], of: (each) => each.state },
        empty: "No builds. `airlock template build` starts one.",
      }),
    ];
  }
}
