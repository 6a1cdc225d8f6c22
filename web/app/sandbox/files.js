// The files of a sandbox or of a volume. The directory is a parameter of the URL.
/** @import { FileEntry, Page } from "../types.js" */
import { change, get, withQuery } from "../api/client.js";
import { applyAction } from "../ui/bulk.js";
import { button } from "../ui/button.js";
import { showDialog } from "../ui/dialog.js";
import { input } from "../ui/fields.js";
import { bytes, time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { localList } from "../ui/list.js";
import { firstPageWith } from "../ui/list_controls.js";
import { parameter } from "../ui/location.js";
import { ON_DEMAND } from "../ui/poll.js";
import { View } from "../ui/view.js";
import { baseName, download, pickFiles, preview } from "./file_transfer.js";

/** @param {string} path */
const directoryHref = (path) => firstPageWith({ path, q: null });

/** @param {string} directory */
function breadcrumbs(directory) {
  const names = directory.split("/").filter(Boolean);
  const links = names.map(
    (name, index) => html`<a href=${directoryHref(`/${names.slice(0, index + 1).join("/")}`)}>${name}</a>`,
  );
  return html`<nav class="breadcrumbs" aria-label="Directory"><a href=${directoryHref("/")}>Root</a>${links}</nav>`;
}

/** @typedef {{owner: string}} Props `owner` is the API's path of the sandbox or the volume. */

/** @extends {View<Props>} */
export class Files extends View {
  #files = `${this.props.owner}/files`;
  /** @type {import("../ui/poll.js").Poll<{directory: string, entries: FileEntry[]}>} */
  #listing = this.poll(() => withQuery(`${this.#files}:list`, { path: parameter("path") }), {
    ...ON_DEMAND,
    load: async (path, signal) => {
      // Without a path, the server chooses the directory.
      const directory = parameter("path") || (await get(`${this.#files}:stat`, signal)).path;
      /** @type {Page<FileEntry>} */
      const { data } = await get(path, signal);
      return { directory, entries: data };
    },
  });

  /** @param {string} path */
  #url(path) {
    return withQuery(this.#files, { path });
  }

  /** @param {string} directory */
  async #upload(directory) {
    const files = await pickFiles();
    if (files.length === 0) return;
    const taken = new Set(this.#listing.data?.entries.map(baseName));
    const replaced = files.map(({ name }) => name).filter((name) => taken.has(name));
    const action = {
      label: "Upload",
      done: "Uploaded",
      consequence: replaced.length > 0 ? `This replaces ${replaced.join(", ")}.` : undefined,
      run: (/** @type {File} */ file) => change("PUT", this.#url(`${directory}/${file.name}`), file),
    };
    await applyAction(action, files, { noun: ["file", "files"], nameOf: (file) => file.name });
  }

  /** @param {string} directory */
  #makeDirectory(directory) {
    return showDialog({
      title: "New directory",
      body: input("Name", "name", { required: true }),
      submit: "Create",
      action: async ({ name }) =>
        void (await change("POST", `${this.#files}:mkdir`, { path: `${directory}/${name}` })),
    });
  }

  /** @param {FileEntry} entry */
  #name(entry) {
    if (entry.type === "directory") return html`<a href=${directoryHref(entry.path)}>${baseName(entry)}/</a>`;
    return entry.link_target === null ? baseName(entry) : `${baseName(entry)} → ${entry.link_target}`;
  }

  /** @param {FileEntry} entry */
  #buttons(entry) {
    if (entry.type !== "file") return null;
    const url = this.#url(entry.path);
    return [button("View", () => preview(url, entry)), button("Download", () => download(url, entry))];
  }

  render() {
    const listing = this.#listing.isBehind ? undefined : this.#listing.data;
    const directory = listing?.directory ?? parameter("path");
    const parent = directory.replace(/\/$/, "");
    const disabled = !listing && "The directory is not open.";
    const list = localList({
      noun: ["file", "files"],
      poll: this.#listing,
      items: listing?.entries,
      columns: [
        {
          title: "Name",
          kind: "wrap",
          cell: (each) => this.#name(each),
          sort: "name",
          value: (each) => `${each.type !== "directory"} ${each.path}`,
        },
        {
          title: "Size",
          cell: (each) => each.type === "file" && bytes(each.size),
          sort: "size",
          value: (each) => each.size,
        },
        { title: "Owner", cell: (each) => each.owner },
        { title: "Mode", cell: (each) => html`<code>${each.mode}</code>` },
        {
          title: "Changed",
          cell: (each) => time(each.modified_at),
          sort: "changed",
          value: (each) => each.modified_at,
        },
        { title: "Actions", kind: "buttons", cell: (each) => this.#buttons(each) },
      ],
      defaultSort: "name",
      keyOf: (each) => each.path,
      nameOf: baseName,
      textOf: baseName,
      empty: "The directory is empty.",
      actions: [
        {
          label: "Delete",
          done: "Deleted",
          consequence: "A directory is deleted with all that is in it.",
          run: (each) => change("DELETE", this.#url(each.path)),
        },
      ],
    });
    return html`
      <div class="page-header">
        ${breadcrumbs(directory)}
        <div class="actions">
          ${button("New directory", () => this.#makeDirectory(parent), { disabled })}
          ${button("Upload", () => this.#upload(parent), { kind: "primary", disabled })}
        </div>
      </div>
      ${list}`;
  }
}
