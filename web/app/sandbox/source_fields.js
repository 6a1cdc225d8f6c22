// The fields that say what a new sandbox starts from. The URL holds the choice.
/** @import { Snapshot, Template } from "../types.js" */
import { getAll } from "../api/client.js";
import { input, select, valueOf } from "../ui/fields.js";
import { nameOf, sizes } from "../ui/format.js";
import { html } from "../ui/html.js";
import { hrefWith, navigate, parameter } from "../ui/location.js";
import { ON_DEMAND, SLOW } from "../ui/poll.js";
import { View } from "../ui/view.js";

/** @type {[string, string][]} */
const SOURCES = [
  ["", "A template"],
  ["snapshot", "A snapshot"],
  ["image", "An image in a registry"],
];

/** @param {string} name */
const storeIn = (name) => (/** @type {Event} */ event) =>
  navigate(hrefWith({ [name]: valueOf(event) }), { replace: true });

export class SourceFields extends View {
  /** @type {import("../ui/poll.js").Poll<Template[]>} */
  #templates = this.poll(() => "/templates", { ...SLOW, load: getAll });
  /** @type {import("../ui/poll.js").Poll<Snapshot>} */
  #snapshot = this.poll(
    () => (/^snap_[\w-]+$/.test(parameter("snapshot")) ? `/snapshots/${parameter("snapshot")}` : null),
    ON_DEMAND,
  );

  #snapshotField() {
    const snapshot = this.#snapshot.isBehind ? undefined : this.#snapshot.data;
    const hint = snapshot ? `${nameOf(snapshot)} · ${sizes(snapshot.resources)}` : "Its name or id.";
    return input("Snapshot", "snapshot", {
      required: true,
      value: parameter("snapshot"),
      onInput: storeIn("snapshot"),
      hint,
    });
  }

  #templateFields() {
    const templates = this.#templates.data;
    // An empty required field holds the form back until the tags are known.
    if (!templates)
      return select("Template", "template", [["", this.#templates.error || "Loading…"]], { required: true });
    const name = parameter("template") || "base";
    const names = [...new Set(["base", ...templates.map((each) => each.name), name])];
    const chosen = templates.find((each) => each.name === name);
    /** @type {[string, string][]} */
    const tags = chosen?.tags.map((tag) => [tag, tag]) ?? [];
    if (tags.length > 1) tags.unshift(["", "Choose a tag"]);
    const attributes = {
      value: name,
      onChange: storeIn("template"),
      hint: chosen && sizes(chosen.resources),
    };
    return [
      select(
        "Template",
        "template",
        names.map((each) => [each, each]),
        attributes,
      ),
      tags.length > 0 && select("Tag", "tag", tags, { required: true, key: name }),
    ];
  }

  #fields() {
    switch (parameter("from")) {
      case "snapshot":
        return this.#snapshotField();
      case "image":
        return input("Image", "image", {
          required: true,
          hint: "Such as python:3.13. It is pulled on first use.",
        });
      default:
        return this.#templateFields();
    }
  }

  render() {
    return html`
      ${select("Start from", "from", SOURCES, { value: parameter("from"), onChange: storeIn("from") })}
      <div class="fields" key=${parameter("from")}>${this.#fields()}</div>`;
  }
}
