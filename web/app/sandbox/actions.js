// What can be done to a sandbox.
/** @import { Sandbox } from "../types.js" */
/** @import { ItemAction } from "../ui/bulk.js" */
/** @import { Noun } from "../ui/format.js" */
import { change, withQuery } from "../api/client.js";
import { runOperation } from "../api/operations.js";
import { applyAction } from "../ui/bulk.js";
import { button } from "../ui/button.js";
import { showDialog } from "../ui/dialog.js";
import { checkbox, input } from "../ui/fields.js";
import { counted, nameOf } from "../ui/format.js";
import { html } from "../ui/html.js";
import { runAction } from "../ui/notifications.js";

/** @type {Noun} */
export const SANDBOXES = ["sandbox", "sandboxes"];

/** @param {Sandbox} sandbox */
export const hasEnded = ({ state }) => ["deleting", "deleted", "failed"].includes(state);

/** @type {(label: string, done: string) => ItemAction<Sandbox>} */
const transition = (label, done) => ({
  label,
  done,
  run: ({ id }) => runOperation("POST", `/sandboxes/${id}:${label.toLowerCase()}`),
});

export const PAUSE = transition("Pause", "Paused");
export const SUSPEND = transition("Suspend", "Suspended");
export const WAKE = transition("Wake", "Woke");

/** @type {ItemAction<Sandbox>} */
export const DELETE = {
  label: "Delete",
  done: "Deleted",
  consequence: "All files and processes will be lost. Snapshots that you took stay.",
  run: ({ id }) => runOperation("DELETE", `/sandboxes/${id}`),
};

/** @param {Sandbox} sandbox */
async function takeSnapshot(sandbox) {
  const title = `Snapshot ${nameOf(sandbox)}`;
  const body = [
    input("Name", "name", { hint: "Optional. It replaces a snapshot of the same name." }),
    checkbox("Include memory and running processes", "memory", { defaultChecked: true }),
  ];
  const values = await showDialog({ title, body, submit: "Take the snapshot" });
  if (!values) return;
  await runAction(title, async () => {
    const fields = { name: values.name.trim() || undefined, memory: "memory" in values };
    const snapshot = await change("POST", `/sandboxes/${sandbox.id}/snapshots`, fields);
    const href = withQuery("#/snapshots", { sandbox: sandbox.id });
    return html`Took the snapshot <a href=${href}>${nameOf(snapshot)}</a>.`;
  });
}

/** @param {Sandbox} sandbox */
async function fork(sandbox) {
  const title = `Fork ${nameOf(sandbox)}`;
  const body = input("Number of copies", "count", {
    type: "number",
    min: 1,
    max: 100,
    defaultValue: 1,
    required: true,
  });
  const values = await showDialog({ title, body, submit: "Fork" });
  if (!values) return;
  await runAction(title, async () => {
    /** @type {{results: {error?: {message: string}}[]}} */
    const { results } = await change("POST", `/sandboxes/${sandbox.id}:fork`, {
      count: Number(values.count),
    });
    const errors = results.flatMap(({ error }) => error ?? []);
    if (errors.length > 0)
      throw new Error(`${errors.length} of ${results.length} failed: ${errors[0].message}`);
    return html`Started <a href="#/sandboxes/${sandbox.id}/family">${counted(results.length, ["fork", "forks"])}</a>.`;
  });
}

/**
 * The same buttons in every state, so that a change of state moves none of them.
 * @param {Sandbox} sandbox
 * @param {() => void} onDeleted
 */
export function sandboxButtons(sandbox, onDeleted) {
  /** @param {string[]} states */
  const onlyIf = (...states) => ({
    disabled: !states.includes(sandbox.state) && `The sandbox is ${sandbox.state}.`,
  });
  /** @param {ItemAction<Sandbox>} action */
  const apply = (action) => applyAction(action, [sandbox], { noun: SANDBOXES, nameOf });
  const remove = async () => (await apply(DELETE)).length > 0 && onDeleted();
  return [
    button("Snapshot", () => takeSnapshot(sandbox), onlyIf("running")),
    button("Fork", () => fork(sandbox), onlyIf("running")),
    button("Pause", () => apply(PAUSE), onlyIf("running")),
    button("Suspend", () => apply(SUSPEND), onlyIf("running", "paused")),
    button("Wake", () => apply(WAKE), onlyIf("paused", "suspended")),
    button("Delete", remove, {
      kind: "danger",
      disabled: sandbox.state === "deleted" && "The sandbox is deleted.",
    }),
  ];
}
