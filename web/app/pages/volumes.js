/** @import { Volume } from "../types.js" */
import { change, getAll } from "../api/client.js";
import { Files } from "../sandbox/files.js";
import { button } from "../ui/button.js";
import { showDialog } from "../ui/dialog.js";
import { input } from "../ui/fields.js";
import { bytes, mebibytes, sandboxLink, time } from "../ui/format.js";
import { h, html } from "../ui/html.js";
import { localList } from "../ui/list.js";
import { runAction } from "../ui/notifications.js";
import { pageHeader } from "../ui/parts.js";
import { SLOW } from "../ui/poll.js";
import { View } from "../ui/view.js";

const MAX_NAMED_SANDBOXES = 3;

/** @param {string} name */
const pathOf = (name) => `/volumes/${encodeURIComponent(name)}`;

const nameField = () => input("Name", "name", { required: true, hint: "Letters, digits, - and _." });

const create = () =>
  showDialog({
    title: "New volume",
    body: [nameField(), input("Size (MiB)", "size", { type: "number", min: 64, placeholder: "The default" })],
    submit: "Create",
    action: async ({ name, size }) => {
      await change("POST", "/volumes", { name: name.trim(), size_mib: size ? Number(size) : undefined });
    },
  });

/** @param {Volume} volume */
const clone = (volume) =>
  showDialog({
    title: `Clone ${volume.name}`,
    body: nameField(),
    submit: "Clone",
    action: async ({ name }) =>
      void (await change("POST", `${pathOf(volume.name)}:clone`, { name: name.trim() })),
  });

/** @param {Volume} volume */
const snapshot = ({ name }) =>
  runAction(
    `Snapshot ${name}`,
    async () => `Took ${(await change("POST", `${pathOf(name)}/snapshots`)).name}.`,
  );

/** @param {Volume} volume */
function mountedBy({ sandboxes }) {
  const links = sandboxes.slice(0, MAX_NAMED_SANDBOXES).flatMap((sandbox) => [", ", sandboxLink(sandbox)]);
  const more = sandboxes.length - MAX_NAMED_SANDBOXES;
  return links.length > 0 ? [links.slice(1), more > 0 && ` and ${more} more`] : "–";
}

/** @type {import("../ui/table.js").Column<Volume>[]} */
const COLUMNS = [
  {
    title: "Name",
    kind: "wrap",
    cell: ({ name }) => html`<a href="#/volumes/${name}">${name}</a>`,
    sort: "name",
    value: (each) => each.name,
  },
  { title: "Size", cell: (each) => mebibytes(each.size_mib), sort: "size", value: (each) => each.size_mib },
  {
    title: "Stored",
    cell: (each) => bytes(each.stored_bytes),
    sort: "stored",
    value: (each) => each.stored_bytes,
  },
  { title: "Mounted by", kind: "wrap", cell: mountedBy },
  {
    title: "Created",
    cell: (each) => time(each.created_at),
    sort: "created",
    value: (each) => each.created_at,
  },
  {
    title: "Actions",
    kind: "buttons",
    cell: (each) => [
      !each.is_snapshot && button("Snapshot", () => snapshot(each)),
      button("Clone", () => clone(each)),
    ],
  },
];

export class VolumesPage extends View {
  /** @type {import("../ui/poll.js").Poll<Volume[]>} */
  #volumes = this.poll(() => "/volumes", { ...SLOW, load: getAll });

  render() {
    return [
      pageHeader(
        "Volumes",
        "Storage that sandboxes share, and that outlives them.",
        button("New volume", create, { kind: "primary" }),
      ),
      localList({
        noun: ["volume", "volumes"],
        poll: this.#volumes,
        items: this.#volumes.data,
        columns: COLUMNS,
        defaultSort: "name",
        keyOf: (each) => each.name,
        textOf: (each) => each.name,
        group: {
          name: "kind",
          values: ["volume", "snapshot"],
          of: (each) => (each.is_snapshot ? "snapshot" : "volume"),
        },
        empty: "No volumes. Create one here, or with `airlock volume create`.",
        actions: [
          {
            label: "Delete",
            done: "Deleted",
            consequence: "All files will be lost.",
            run: ({ name }) => change("DELETE", pathOf(name)),
          },
        ],
      }),
    ];
  }
}

/** @param {string} name */
export const volumePage = (name) => [
  pageHeader(name, "The files of this volume."),
  h(Files, { owner: pathOf(name) }),
];
