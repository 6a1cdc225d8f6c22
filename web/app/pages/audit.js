/** @import { AuditRecord, Page, Tenant } from "../types.js" */
import { ApiError, get, getAll, withQuery } from "../api/client.js";
import { nameOf, sandboxLink, time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { serverList } from "../ui/list.js";
import { currentCursor, firstPageWith, PAGE_SIZE, searchBox, serverPage } from "../ui/list_controls.js";
import { parameter } from "../ui/location.js";
import { pageHeader } from "../ui/parts.js";
import { SLOW } from "../ui/poll.js";
import { tenantMenu, tenantsPath } from "../ui/tenant_menu.js";
import { View } from "../ui/view.js";

const filter = () => ({
  action: parameter("action").trim(),
  sandbox_id: parameter("sandbox"),
  tenant: parameter("tenant"),
});

function auditPath() {
  const position =
    parameter("sort") === "time" ? { after: currentCursor() } : { order: "newest", before: currentCursor() };
  // One record more shows whether there is a next page.
  return withQuery("/audit", { ...filter(), ...position, limit: PAGE_SIZE + 1 });
}

/** @param {AuditRecord} record */
function detailsOf({ details, error }) {
  const pairs = Object.entries(details).map(
    ([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  return html`<code>${pairs.join(" ")}</code> ${error && html`<span class="error">${error}</span>`}`;
}

export class AuditPage extends View {
  /** @type {Map<string, string | null>} A record has only the sandbox's id, and a sandbox's name never changes. */
  #sandboxNames = new Map();
  /** @type {import("../ui/poll.js").Poll<Page<AuditRecord>>} */
  #records = this.poll(auditPath, { ...SLOW, load: (path, signal) => this.#load(path, signal) });
  /** @type {import("../ui/poll.js").Poll<Tenant[]>} */
  #tenants = this.poll(tenantsPath, { ...SLOW, load: getAll });

  /**
   * @param {string} path
   * @param {AbortSignal} signal
   */
  async #load(path, signal) {
    /** @type {Page<AuditRecord>} */
    const { data } = await get(path, signal);
    const records = data.slice(0, PAGE_SIZE);
    const ids = new Set(records.flatMap(({ sandbox_id }) => sandbox_id ?? []));
    await Promise.all(
      [...ids].filter((id) => !this.#sandboxNames.has(id)).map((id) => this.#lookUpName(id, signal)),
    );
    return { data: records, next_cursor: data.length > PAGE_SIZE ? String(records.at(-1)?.sequence) : null };
  }

  /**
   * @param {string} id
   * @param {AbortSignal} signal
   */
  async #lookUpName(id, signal) {
    try {
      this.#sandboxNames.set(id, (await get(`/sandboxes/${id}`, signal)).name);
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) this.#sandboxNames.set(id, null);
    }
  }

  /** @param {AuditRecord} record */
  #sandboxCell({ sandbox_id: id }) {
    if (!id) return null;
    const only = html`<a class="quiet" href=${firstPageWith({ sandbox: id })} title="Show only this sandbox's records">(filter)</a>`;
    return html`${sandboxLink({ id, name: this.#sandboxNames.get(id) })} ${!parameter("sandbox") && only}`;
  }

  render() {
    const page = this.#records.data;
    const id = parameter("sandbox");
    const showAll = html`<span>Of ${nameOf({ id, name: this.#sandboxNames.get(id) })}. <a href=${firstPageWith({ sandbox: null })}>Show all</a></span>`;
    /** @type {import("../ui/table.js").Column<AuditRecord>[]} */
    const columns = [
      { title: "Time", cell: (each) => time(each.time), sort: "time" },
      { title: "Action", cell: ({ action }) => html`<a href=${firstPageWith({ action })}>${action}</a>` },
      {
        title: "By",
        kind: "wrap",
        cell: ({ key_name, tenant }) => `${key_name ?? "the server"}${parameter("tenant") && ` · ${tenant}`}`,
      },
      { title: "Sandbox", kind: "wrap", cell: (each) => this.#sandboxCell(each) },
      { title: "Details", kind: "wrap", cell: detailsOf },
    ];
    return [
      pageHeader("Audit log", "Who did what, and when."),
      serverList({
        noun: ["record", "records"],
        poll: this.#records,
        page: page && serverPage(page),
        columns,
        defaultSort: "-time",
        keyOf: (each) => String(each.sequence),
        search: searchBox("Action, such as policy.allow", "action"),
        controls: [tenantMenu(this.#tenants.data, ["*", "Every tenant"]), parameter("sandbox") && showAll],
        isFiltered: Object.values(filter()).some(Boolean),
        empty: "No records.",
      }),
    ];
  }
}
