/** @import { Page, Volume } from "../types.js" */
import { request } from "../api.js";
import { actions, button } from "../controls.js";
import { element } from "../dom.js";
import { linkTo, size, timeElement } from "../format.js";
import { Pager, Table } from "../table.js";

/**
 * Asks for a name, and posts it unless the user cancels.
 * @param {string} question
 * @param {string} path
 */
async function postName(question, path) {
  const name = prompt(question);
  if (name !== null) await request("POST", path, { name: name.trim() });
}

/** @param {Volume} volume */
function buttonsFor({ name, is_snapshot }) {
  const path = `/volumes/${encodeURIComponent(name)}`;
  const question = `Delete ${name} and all its files?`;
  return actions(
    ...(is_snapshot ? [] : [button("Snapshot", () => request("POST", `${path}/snapshots`))]),
    button("Clone", () => postName(`Name of the clone of ${name}:`, `${path}:clone`)),
    button("Delete", () => request("DELETE", path), { kind: "danger", question }),
  );
}

/** @param {Volume} volume */
function mountedBy({ sandboxes }) {
  const links = sandboxes.flatMap((sandbox) => [", ", linkTo(sandbox)]).slice(1);
  return links.length ? element("span", {}, ...links) : "–";
}

/** @returns {Page} */
export function volumesPage() {
  /** @type {Pager<Volume>} */
  const pager = new Pager("/volumes");
  const table = new Table(
    ["Name", "Size", "Stored", "Mounted by", "Created", ""],
    "No volumes. Create one here, or with `airlock volume create`.",
  );
  const create = button("Create a volume", () => postName("Name of the new volume:", "/volumes"), {
    kind: "primary",
  });
  return {
    title: "Volumes",
    content: [
      element("header", {}, element("h1", {}, "Volumes"), actions(create)),
      element("div", { class: "card" }, table.node),
      pager.node,
    ],
    async refresh() {
      table.update(
        (await pager.items()).map((volume) => [
          volume.name,
          [
            volume.name,
            size(volume.size_mib),
            size(volume.stored_bytes / 2 ** 20),
            mountedBy(volume),
            timeElement(volume.created_at),
            buttonsFor(volume),
          ],
        ]),
      );
    },
  };
}
