/** @import { Sandbox } from "../types.js" */
import { sizes, time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { card, facts } from "../ui/parts.js";

const HELD_WRITE_MESSAGES = {
  disk_full: "Writes wait: the host's disk is nearly full.",
  storage_quota: "Writes wait: the tenant is at its storage quota.",
};

/**
 * What is wrong with the sandbox, if anything.
 * @param {Sandbox} sandbox
 */
export const problemOf = ({ stop_reason, writes_held }) =>
  writes_held ? HELD_WRITE_MESSAGES[writes_held] : stop_reason;

/** @param {import("../ui/html.js").Content[]} items */
const lines = (items) => items.length > 0 && items.map((item) => html`<div>${item}</div>`);

/** @param {Sandbox} sandbox */
export function details(sandbox) {
  const volumes = sandbox.volumes.map(
    ({ name, path, read_only }) =>
      html`<a href="#/volumes/${name}">${name}</a> at ${path}${read_only && ", read-only"}`,
  );
  const metadata = Object.entries(sandbox.metadata)
    .filter(([name]) => !name.startsWith("airlock."))
    .map(([name, value]) => `${name}=${value}`);
  return card(
    "Details",
    facts([
      ["Id", html`<code>${sandbox.id}</code>`],
      ["Template", sandbox.template],
      ["Runs under", sandbox.runtime],
      ["Size", sizes(sandbox.resources)],
      ["Created", time(sandbox.created_at)],
      ["Deadline", sandbox.expires_at && time(sandbox.expires_at)],
      ["Kept until", sandbox.kept_until && time(sandbox.kept_until)],
      ["Problem", problemOf(sandbox)],
      ["Volumes", lines(volumes)],
      ["Metadata", lines(metadata)],
    ]),
  );
}
