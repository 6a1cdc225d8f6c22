/** @import { Page, Sandbox, Template } from "../types.js" */
/** @import { Measure } from "../sandbox/plots.js" */
import { getAll, withQuery } from "../api/client.js";
import { DELETE, PAUSE, SANDBOXES, SUSPEND, WAKE } from "../sandbox/actions.js";
import { CPU, MEMORY } from "../sandbox/plots.js";
import { button } from "../ui/button.js";
import { nameOf, sandboxLink, time } from "../ui/format.js";
import { serverList } from "../ui/list.js";
import { currentCursor, filterLinks, filterMenu, PAGE_SIZE, serverPage } from "../ui/list_controls.js";
import { navigate, parameter } from "../ui/location.js";
import { badge, meter, pageHeader } from "../ui/parts.js";
import { SLOW } from "../ui/poll.js";
import { View } from "../ui/view.js";

const STATES = ["running", "paused", "suspended", "creating", "failed"];

/** @type {(measure: Measure) => import("../ui/table.js").Column<Sandbox>} */
const usageColumn = (measure) => ({
  title: measure.name,
  cell: ({ state, usage }) =>
    usage && state === "running" ? meter(measure.share(usage), measure.text(usage)) : meter(0, "–"),
});

/** @type {import("../ui/table.js").Column<Sandbox>[]} */
const COLUMNS = [
  { title: "Name", kind: "wrap", cell: sandboxLink, sort: "name" },
  { title: "State", cell: (sandbox) => badge(sandbox.state), sort: "state" },
  { title: "Template", kind: "wrap", cell: (sandbox) => sandbox.template, sort: "template" },
  { title: "Runs under", cell: (sandbox) => sandbox.runtime },
  usageColumn(CPU),
  usageColumn(MEMORY),
  { title: "Created", cell: (sandbox) => time(sandbox.created_at), sort: "created" },
];

const filter = () => ({
  q: parameter("q").trim(),
  state: parameter("state"),
  template: parameter("template"),
});

export class SandboxesPage extends View {
  /** @type {import("../ui/poll.js").Poll<Page<Sandbox>>} */
  #sandboxes = this.poll(() =>
    withQuery("/sandboxes", {
      ...filter(),
      sort: parameter("sort"),
      limit: PAGE_SIZE,
      cursor: currentCursor(),
      include: ["counts", "usage"],
    }),
  );
  /** @type {import("../ui/poll.js").Poll<Template[]>} */
  #templates = this.poll(() => "/templates", { ...SLOW, load: getAll });

  #templateMenu() {
    const listed = this.#templates.data?.map(({ name }) => name) ?? [];
    const names = [...new Set(["", "base", ...listed, parameter("template")])];
    return filterMenu(
      "Template",
      "template",
      names.map((name) => [name, name || "All templates"]),
    );
  }

  render() {
    const page = this.#sandboxes.data;
    const create = button("New sandbox", () => navigate("#/sandboxes/new"), { kind: "primary" });
    const counts = Object.entries(page?.counts ?? {}).filter(([, count]) => count > 0);
    return [
      pageHeader("Sandboxes", "Each one is a virtual machine of its own.", create),
      serverList({
        noun: SANDBOXES,
        poll: this.#sandboxes,
        page: page && serverPage(page),
        columns: COLUMNS,
        defaultSort: "-created",
        keyOf: (sandbox) => sandbox.id,
        nameOf,
        controls: this.#templateMenu(),
        filters: filterLinks("state", Object.fromEntries([...STATES.map((state) => [state, 0]), ...counts])),
        isFiltered: Object.values(filter()).some(Boolean),
        loadAll: () => getAll(withQuery("/sandboxes", filter())),
        actions: [PAUSE, SUSPEND, WAKE, DELETE],
        empty: "No sandboxes. Start one here, with an SDK, or with `airlock create`.",
      }),
    ];
  }
}
