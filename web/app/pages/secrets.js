/** @import { Secret } from "../types.js" */
import { change, getAll } from "../api/client.js";
import { button } from "../ui/button.js";
import { showDialog } from "../ui/dialog.js";
import { COMMAS_OR_SPACES, input, itemsOf } from "../ui/fields.js";
import { time } from "../ui/format.js";
import { localList } from "../ui/list.js";
import { pageHeader } from "../ui/parts.js";
import { SLOW } from "../ui/poll.js";
import { View } from "../ui/view.js";

/** @param {string} name */
const pathOf = (name) => `/secrets/${encodeURIComponent(name)}`;

/** @param {Secret} [secret] Without one, the user names a new secret. */
const store = (secret) =>
  showDialog({
    title: secret ? `Rotate ${secret.name}` : "New secret",
    body: [
      !secret &&
        input("Name", "name", { required: true, hint: "A secret that has this name already is rotated." }),
      input("Value", "value", {
        type: "password",
        required: true,
        autocomplete: "new-password",
        hint: "It is never shown again.",
      }),
      input("Hosts", "hosts", {
        defaultValue: secret?.hosts.join(", "),
        hint: "No policy can send the secret to other hosts. If empty, any policy can choose them.",
      }),
    ],
    submit: "Save",
    action: async ({ name = secret?.name ?? "", value, hosts }) => {
      const body = {
        value: value.trim(),
        hosts: secret || hosts ? itemsOf(hosts, COMMAS_OR_SPACES) : undefined,
      };
      const saved = await change("PUT", pathOf(name.trim()), body);
      return `Saved version ${saved.version} of ${saved.name}.`;
    },
  });

/** @type {import("../ui/table.js").Column<Secret>[]} */
const COLUMNS = [
  { title: "Name", kind: "wrap", cell: (each) => each.name, sort: "name", value: (each) => each.name },
  {
    title: "Goes only to",
    kind: "wrap",
    cell: (each) => each.hosts.join(", ") || "any host that a policy names",
  },
  { title: "Kind", cell: (each) => each.kind, sort: "kind", value: (each) => each.kind },
  { title: "Version", cell: (each) => each.version, sort: "version", value: (each) => each.version },
  {
    title: "Changed",
    cell: (each) => time(each.updated_at),
    sort: "changed",
    value: (each) => each.updated_at,
  },
  { title: "Actions", kind: "buttons", cell: (each) => button("Rotate", () => store(each)) },
];

export class SecretsPage extends View {
  /** @type {import("../ui/poll.js").Poll<Secret[]>} */
  #secrets = this.poll(() => "/secrets", { ...SLOW, load: getAll });

  render() {
    const create = button("New secret", () => store(), { kind: "primary" });
    return [
      pageHeader("Secrets", "Credentials that sandboxes can use, but not read.", create),
      localList({
        noun: ["secret", "secrets"],
        poll: this.#secrets,
        items: this.#secrets.data,
        columns: COLUMNS,
        defaultSort: "name",
        keyOf: (each) => each.name,
        textOf: (each) => [each.name, ...each.hosts].join(" "),
        group: {
          name: "binding",
          values: ["bound", "unbound"],
          of: (each) => (each.hosts.length > 0 ? "bound" : "unbound"),
        },
        empty: "No secrets. Store one here, or with `airlock secret set`.",
        actions: [
          {
            label: "Delete",
            done: "Deleted",
            consequence: "Requests that need a deleted secret are blocked, in running sandboxes too.",
            run: ({ name }) => change("DELETE", pathOf(name)),
          },
        ],
      }),
    ];
  }
}
