/** @import { Tenant } from "../types.js" */
import { change, get, getAll } from "../api/client.js";
import { button } from "../ui/button.js";
import { showDialog } from "../ui/dialog.js";
import { input } from "../ui/fields.js";
import { mebibytes } from "../ui/format.js";
import { localList } from "../ui/list.js";
import { meter, pageHeader } from "../ui/parts.js";
import { SLOW } from "../ui/poll.js";
import { tenantsPath } from "../ui/tenant_menu.js";
import { View } from "../ui/view.js";

/** @param {number} count */
const number = (count) => count.toLocaleString("en");

const QUOTAS = [
  { name: "sandboxes", title: "Sandboxes", unit: "", format: number },
  { name: "memory_mib", title: "Memory", unit: " (MiB)", format: mebibytes },
  { name: "storage_mib", title: "Storage", unit: " (MiB)", format: mebibytes },
  { name: "creates_per_minute", title: "Creates per minute", unit: "", format: number },
];

/** @param {Tenant} [tenant] Without one, the user names a new tenant. */
const edit = (tenant) =>
  showDialog({
    title: tenant ? `Quotas of ${tenant.name}` : "New tenant",
    body: [
      !tenant && input("Name", "name", { required: true }),
      QUOTAS.map(({ name, title, unit }) =>
        input(title + unit, name, {
          type: "number",
          min: 0,
          placeholder: "No limit",
          defaultValue: tenant?.quota[name] ?? "",
        }),
      ),
    ],
    submit: "Save",
    action: async (values) => {
      const entered = QUOTAS.map(({ name }) => ({
        name,
        limit: values[name] === "" ? null : Number(values[name]),
      }));
      // Only the changed quotas are sent, so that another admin's change of the others stays.
      const changed = entered.filter(({ name, limit }) => limit !== (tenant?.quota[name] ?? null));
      const quota = Object.fromEntries(changed.map(({ name, limit }) => [name, limit]));
      if (tenant) await change("PATCH", `/tenants/${encodeURIComponent(tenant.name)}`, { quota });
      else await change("POST", "/tenants", { name: values.name.trim(), quota });
    },
  });

/** @type {(quota: (typeof QUOTAS)[0]) => import("../ui/table.js").Column<Tenant>} */
const quotaColumn = ({ name, title, format }) => ({
  title,
  sort: name,
  value: ({ usage, quota }) => usage[name] ?? quota[name] ?? "none",
  cell: ({ usage, quota }) => {
    const [used, limit] = [usage[name], quota[name] ?? null];
    if (used === undefined) return limit === null ? "no limit" : `up to ${format(limit)}`;
    if (limit === null) return `${format(used)}, no limit`;
    return meter(limit === 0 ? 1 : used / limit, `${format(used)} of ${format(limit)}`);
  },
});

export class QuotasPage extends View {
  #managesTenants = tenantsPath() !== null;
  /** @type {import("../ui/poll.js").Poll<Tenant[]>} */
  #tenants = this.poll(() => tenantsPath() ?? "/me", {
    ...SLOW,
    load: async (path, signal) =>
      this.#managesTenants ? getAll(path, signal) : [(await get(path, signal)).tenant],
  });

  render() {
    /** @type {import("../ui/table.js").Column<Tenant>[]} */
    const columns = [
      { title: "Tenant", kind: "wrap", cell: (each) => each.name, sort: "name", value: (each) => each.name },
      ...QUOTAS.map(quotaColumn),
    ];
    if (this.#managesTenants)
      columns.push({ title: "Actions", kind: "buttons", cell: (each) => button("Edit", () => edit(each)) });
    const create = this.#managesTenants && button("New tenant", () => edit(), { kind: "primary" });
    return [
      pageHeader("Quotas", "What each tenant uses, and may use.", create),
      localList({
        noun: ["tenant", "tenants"],
        poll: this.#tenants,
        items: this.#tenants.data,
        columns,
        defaultSort: "name",
        keyOf: (each) => each.name,
        textOf: (each) => each.name,
        empty: "No tenants.",
      }),
    ];
  }
}
