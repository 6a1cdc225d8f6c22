// Moves files between a guest and the user. A guest's file is only ever shown as text, or saved.
/** @import { FileEntry } from "../types.js" */
import { request } from "../api/client.js";
import { showDialog } from "../ui/dialog.js";
import { bytes } from "../ui/format.js";
import { html } from "../ui/html.js";
import { runAction } from "../ui/notifications.js";
import { textBlock } from "../ui/parts.js";

const MAX_PREVIEW_BYTES = 64 << 10;
// A download passes through the browser's memory, because a plain link could not carry the API key.
const MAX_DOWNLOAD_BYTES = 256 << 20;
const DOWNLOAD_TIMEOUT_MS = 10 * 60_000;
const SAVE_PERIOD_MS = 60_000;

/** @param {FileEntry} entry */
export const baseName = ({ path }) => path.slice(path.lastIndexOf("/") + 1);

/**
 * Stops reading soon after the limit, whatever size the guest has claimed.
 * @param {string} url
 * @param {number} limit
 * @returns {Promise<Blob>} More than `limit` bytes if the file has more.
 */
function readFile(url, limit) {
  /** @param {Response} response */
  const read = async (response) => {
    const reader = response.body?.getReader();
    const chunks = [];
    for (let size = 0; reader && size <= limit;) {
      const { value } = await reader.read();
      if (!value) break;
      chunks.push(value);
      size += value.length;
    }
    await reader?.cancel();
    return new Blob(chunks, { type: "application/octet-stream" });
  };
  return request("GET", url, { read, timeoutMs: DOWNLOAD_TIMEOUT_MS });
}

/** @type {(url: string, entry: FileEntry) => Promise<void>} */
export const preview = (url, entry) =>
  runAction(`View ${baseName(entry)}`, async () => {
    const content = await readFile(url, MAX_PREVIEW_BYTES);
    const text = await content.slice(0, MAX_PREVIEW_BYTES).text();
    if (text.includes("\0")) throw new Error("The file is not text. Download it instead.");
    const note =
      content.size > MAX_PREVIEW_BYTES && html`<p>These are the first ${bytes(MAX_PREVIEW_BYTES)}.</p>`;
    void showDialog({ title: baseName(entry), body: [note, textBlock("Content", text)] });
  });

/** @type {(url: string, entry: FileEntry) => Promise<void>} */
export const download = (url, entry) =>
  runAction(`Download ${baseName(entry)}`, async () => {
    const content = entry.size <= MAX_DOWNLOAD_BYTES && (await readFile(url, MAX_DOWNLOAD_BYTES));
    if (!content || content.size > MAX_DOWNLOAD_BYTES)
      throw new Error(`The file has more than ${bytes(MAX_DOWNLOAD_BYTES)}. Use \`airlock cp\`.`);
    const href = URL.createObjectURL(content);
    Object.assign(document.createElement("a"), { href, download: baseName(entry) }).click();
    setTimeout(() => URL.revokeObjectURL(href), SAVE_PERIOD_MS);
  });

/** @returns {Promise<File[]>} */
export function pickFiles() {
  const chooser = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  return new Promise((resolve) => {
    chooser.onchange = chooser.oncancel = () => resolve([...(chooser.files ?? [])]);
    chooser.click();
  });
}
