// Which view each URL shows.
/** @import { Content } from "../ui/html.js" */
import { isAdmin, isOperator } from "../api/caller.js";
import { AuditPage } from "../pages/audit.js";
import { BlockedPage } from "../pages/blocked.js";
import { BuildPage } from "../pages/build.js";
import { BuildsPage } from "../pages/builds.js";
import { KeysPage } from "../pages/keys.js";
import { NewSandboxPage } from "../pages/new_sandbox.js";
import { NodesPage } from "../pages/nodes.js";
import { QuotasPage } from "../pages/quotas.js";
import { SandboxPage } from "../pages/sandbox.js";
import { SandboxesPage } from "../pages/sandboxes.js";
import { SecretsPage } from "../pages/secrets.js";
import { SnapshotsPage } from "../pages/snapshots.js";
import { TemplatesPage } from "../pages/templates.js";
import { volumePage, VolumesPage } from "../pages/volumes.js";
import { h } from "../ui/html.js";
import { currentPath } from "../ui/location.js";
import { pageHeader } from "../ui/parts.js";

/**
 * @typedef {object} Section
 * @property {string} path
 * @property {string} title
 * @property {string} group
 * @property {import("../vendor/preact.mjs").ComponentClass} list
 * @property {(id: string, tab: string) => Content} [item]
 * @property {() => boolean} [isOffered]
 */

/** @type {Section[]} */
export const SECTIONS = [
  {
    path: "sandboxes",
    title: "Sandboxes",
    group: "Run",
    list: SandboxesPage,
    item: (id, tab) => (id === "new" ? h(NewSandboxPage, {}) : h(SandboxPage, { id, tab })),
  },
  { path: "blocked", title: "Blocked traffic", group: "Run", list: BlockedPage },
  { path: "templates", title: "Templates", group: "Resources", list: TemplatesPage },
  {
    path: "builds",
    title: "Builds",
    group: "Resources",
    list: BuildsPage,
    item: (id) => h(BuildPage, { id }),
  },
  { path: "snapshots", title: "Snapshots", group: "Resources", list: SnapshotsPage },
  { path: "volumes", title: "Volumes", group: "Resources", list: VolumesPage, item: volumePage },
  { path: "secrets", title: "Secrets", group: "Resources", list: SecretsPage },
  { path: "keys", title: "API keys", group: "Manage", list: KeysPage, isOffered: isAdmin },
  { path: "quotas", title: "Quotas", group: "Manage", list: QuotasPage },
  { path: "nodes", title: "Nodes", group: "Manage", list: NodesPage, isOffered: isOperator },
  { path: "audit", title: "Audit log", group: "Manage", list: AuditPage, isOffered: isAdmin },
];

// An id becomes a part of the API's paths, so a link must not be able to smuggle in `..`, `/` or `:`.
const PATH = /^(?:\/([a-z]*)(?:\/([\w@-]+)(?:\/([a-z]+))?)?)?$/;

/** `key` differs between pages, but not between the tabs of one page. */
export function currentRoute() {
  const [isValid, path, id = "", tab = ""] = PATH.exec(currentPath()) ?? [];
  const section = SECTIONS.find((each) => isValid !== undefined && each.path === (path || "sandboxes"));
  const content = id ? section?.item?.(id, tab) : section && h(section.list, {});
  return {
    section,
    key: `${section?.path}/${id}`,
    content: content ?? pageHeader("No such page", "The dashboard has no page at this address."),
  };
}
