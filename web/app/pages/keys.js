/** @import { Key, Tenant } from "../types.js" */
import { signedIn } from "../api/caller.js";
import { change, getAll, withQuery } from "../api/client.js";
import { button } from "../ui/button.js";
import { showDialog } from "../ui/dialog.js";
import { input, select } from "../ui/fields.js";
import { time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { localList } from "../ui/list.js";
import { parameter } from "../ui/location.js";
import { badge, pageHeader, textBlock } from "../ui/parts.js";
import { SLOW } from "../ui/poll.js";
import { tenantMenu, tenantsPath } from "../ui/tenant_menu.js";
import { View } from "../ui/view.js";

/** @type {[string, string][]} */
const ROLES = [
  ["member", "Member"],
  ["read_only", "Read-only"],
  ["admin", "Admin"],
];

/** @type {[string, string][]} */
const LIFETIMES = [
  ["", "Until it is revoked"],
  ["1d", "1 day"],
  ["30d", "30 days"],
  ["365d", "1 year"],
];

/** @param {Key} key */
const roleOf = ({ role }) => role.replace("_", "-");

async function create() {
  const tenant = parameter("tenant") || undefined;
  await showDialog({
    title: tenant ? `New key for ${tenant}` : "New key",
    body: [
      input("Name", "name", { required: true }),
      select("Role", "role", ROLES),
      select("Valid for", "lifetime", LIFETIMES),
    ],
    submit: "Create",
    action: async ({ name, role, lifetime }) => {
      const { key } = await change("POST", "/keys", {
        name,
        role,
        tenant,
        expires_in: lifetime || undefined,
      });
      // The server does not store the key, so the answer to a retry lacks it.
      const body = key
        ? [html`<p>Copy it now. It is never shown again.</p>`, textBlock("The new key", key)]
        : html`<p>The key was made, but the connection broke before it arrived. Revoke it, and make another.</p>`;
      void showDialog({ title: `The key ${name}`, body });
    },
  });
}

/** @param {Key} key */
function expiryOf({ expired, expires_at }) {
  if (expired) return badge("expired");
  return expires_at ? time(expires_at) : "never";
}

/** @type {import("../ui/table.js").Column<Key>[]} */
const COLUMNS = [
  {
    title: "Name",
    kind: "wrap",
    cell: (key) => html`${key.name} ${key.id === signedIn()?.key.id && badge("yours")}`,
    sort: "name",
    value: (key) => key.name,
  },
  { title: "Role", cell: roleOf, sort: "role", value: roleOf },
  { title: "Created", cell: (key) => time(key.created_at), sort: "created", value: (key) => key.created_at },
  { title: "Expires", cell: expiryOf, sort: "expires", value: (key) => key.expires_at ?? "never" },
];

export class KeysPage extends View {
  /** @type {import("../ui/poll.js").Poll<Key[]>} */
  #keys = this.poll(() => withQuery("/keys", { tenant: parameter("tenant") }), { ...SLOW, load: getAll });
  /** @type {import("../ui/poll.js").Poll<Tenant[]>} */
  #tenants = this.poll(tenantsPath, { ...SLOW, load: getAll });

  render() {
    return [
      pageHeader("API keys", "Who can use this tenant.", button("New key", create, { kind: "primary" })),
      localList({
        noun: ["key", "keys"],
        poll: this.#keys,
        items: this.#keys.data,
        columns: COLUMNS,
        defaultSort: "-created",
        keyOf: (key) => key.id,
        nameOf: (key) => key.name,
        textOf: (key) => `${key.name} ${key.id}`,
        controls: tenantMenu(this.#tenants.data),
        group: { name: "role", values: ["admin", "member", "read-only"], of: roleOf },
        empty: "No keys.",
        actions: [
          {
            label: "Revoke",
            done: "Revoked",
            consequence: "Whoever uses a revoked key loses access at once.",
            run: ({ id }) => change("DELETE", `/keys/${id}`),
          },
        ],
      }),
    ];
  }
}
