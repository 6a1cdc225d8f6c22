/** @import { Page, Snapshot } from "../types.js" */
import { change, getAll, withQuery } from "../api/client.js";
import { button } from "../ui/button.js";
import { nameOf, sandboxLink, sandboxOf, time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { serverList } from "../ui/list.js";
import { currentCursor, firstPageWith, PAGE_SIZE, serverPage } from "../ui/list_controls.js";
import { navigate, parameter } from "../ui/location.js";
import { badge, pageHeader } from "../ui/parts.js";
import { View } from "../ui/view.js";

/** @param {Snapshot} snapshot */
const start = ({ id }) => navigate(withQuery("#/sandboxes/new", { from: "snapshot", snapshot: id }));

/** @type {import("../ui/table.js").Column<Snapshot>[]} */
const COLUMNS = [
  {
    title: "Name",
    kind: "wrap",
    cell: (each) => html`<span title=${each.id}>${nameOf(each)}</span> ${each.rolling && badge("rolling")}`,
    sort: "name",
  },
  { title: "Of", kind: "wrap", cell: (each) => sandboxLink(sandboxOf(each)) },
  { title: "Holds", cell: (each) => (each.memory ? "disk and memory" : "disk") },
  { title: "Taken", cell: (each) => time(each.created_at), sort: "created" },
  { title: "Actions", kind: "buttons", cell: (each) => button("Start a sandbox", () => start(each)) },
];

const filter = () => ({ q: parameter("q").trim(), sandbox_id: parameter("sandbox") });

export class SnapshotsPage extends View {
  /** @type {import("../ui/poll.js").Poll<Page<Snapshot>>} */
  #snapshots = this.poll(() =>
    withQuery("/snapshots", {
      ...filter(),
      sort: parameter("sort"),
      limit: PAGE_SIZE,
      cursor: currentCursor(),
      include: "counts",
    }),
  );

  render() {
    const page = this.#snapshots.data;
    const sandbox = { id: parameter("sandbox"), name: page?.data[0]?.sandbox_name };
    const showAll = html`<span>Of ${nameOf(sandbox)}. <a href=${firstPageWith({ sandbox: null })}>Show all</a></span>`;
    return [
      pageHeader("Snapshots", "Saved states of sandboxes. Each outlives its sandbox."),
      serverList({
        noun: ["snapshot", "snapshots"],
        poll: this.#snapshots,
        page: page && serverPage(page),
        columns: COLUMNS,
        defaultSort: "-created",
        keyOf: (each) => each.id,
        nameOf,
        controls: parameter("sandbox") && showAll,
        isFiltered: Object.values(filter()).some(Boolean),
        loadAll: () => getAll(withQuery("/snapshots", filter())),
        empty: "No snapshots. Take one on a sandbox's page, or with `airlock snapshot`.",
        actions: [
          {
            label: "Delete",
            done: "Deleted",
            consequence: "Sandboxes that started from a snapshot are not affected.",
            run: ({ id }) => change("DELETE", `/snapshots/${id}`),
          },
        ],
      }),
    ];
  }
}
