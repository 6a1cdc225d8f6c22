/** @import { Template } from "../types.js" */
import { change, getAll, withQuery } from "../api/client.js";
import { button } from "../ui/button.js";
import { sizes, time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { localList } from "../ui/list.js";
import { navigate } from "../ui/location.js";
import { pageHeader } from "../ui/parts.js";
import { SLOW } from "../ui/poll.js";
import { View } from "../ui/view.js";

/** @param {Template} template */
const visibilityOf = (template) => (template.public ? "public" : "private");

/** @param {Template} template */
const buttons = ({ name }) => [
  html`<a class="button plain" href=${withQuery("#/builds", { q: name })}>Builds</a>`,
  button("Start a sandbox", () => navigate(withQuery("#/sandboxes/new", { template: name }))),
];

/** @type {import("../ui/table.js").Column<Template>[]} */
const COLUMNS = [
  { title: "Name", kind: "wrap", cell: (each) => each.name, sort: "name", value: (each) => each.name },
  { title: "Tags", kind: "wrap", cell: (each) => each.tags.join(", ") },
  {
    title: "Size",
    cell: (each) => sizes(each.resources),
    sort: "size",
    value: (each) => each.resources.memory_mib,
  },
  { title: "Seen by", cell: (each) => (each.public ? "every tenant" : "this tenant") },
  {
    title: "Changed",
    cell: (each) => time(each.updated_at),
    sort: "changed",
    value: (each) => each.updated_at,
  },
  { title: "Actions", kind: "buttons", cell: buttons },
];

export class TemplatesPage extends View {
  /** @type {import("../ui/poll.js").Poll<Template[]>} */
  #templates = this.poll(() => "/templates", { ...SLOW, load: getAll });

  render() {
    return [
      pageHeader("Templates", "What sandboxes start from."),
      localList({
        noun: ["template", "templates"],
        poll: this.#templates,
        items: this.#templates.data,
        columns: COLUMNS,
        defaultSort: "name",
        keyOf: (each) => each.name,
        textOf: (each) => [each.name, ...each.tags].join(" "),
        group: { name: "visibility", values: ["private", "public"], of: visibilityOf },
        empty: "No templates. `airlock template build` makes one.",
        actions: [
          {
            label: "Delete",
            done: "Deleted",
            consequence: "Every tag is deleted.",
            run: ({ name }) => change("DELETE", `/templates/${encodeURIComponent(name)}`),
          },
        ],
      }),
    ];
  }
}
