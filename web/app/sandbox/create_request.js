// Turns the values of the form for a new sandbox into the API's request.
import { COMMAS_OR_SPACES, itemsOf } from "../ui/fields.js";

/** @typedef {Record<string, string>} Values */

/**
 * The suffixes of the fields whose names start with a prefix, such as each `preset-NAME` that is checked.
 * @param {Values} values
 * @param {string} prefix
 */
const suffixesOf = (values, prefix) =>
  Object.keys(values).flatMap((name) => (name.startsWith(prefix) ? name.slice(prefix.length) : []));

/**
 * @param {string} text
 * @param {string} label
 */
function pairsOf(text, label) {
  const pairs = itemsOf(text).map((line) => {
    const [, name, value] = line.match(/^([^=]+)=(.*)$/) ?? [];
    if (!name) throw new Error(`${label}: write “${line}” as NAME=VALUE.`);
    return [name.trim(), value];
  });
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}

/** @param {Values} values */
function policyOf(values) {
  const secrets = suffixesOf(values, "secret-").map((row) => {
    const hosts = itemsOf(values[`hosts-${row}`], COMMAS_OR_SPACES);
    return {
      name: values[`secret-${row}`],
      env: values[`variable-${row}`].trim(),
      hosts: hosts.length > 0 ? hosts : undefined,
    };
  });
  return {
    default: values.verdict,
    allow: [...suffixesOf(values, "preset-").map((name) => `@${name}`), ...itemsOf(values.allow)],
    deny: itemsOf(values.deny),
    secrets: secrets.length > 0 ? secrets : undefined,
  };
}

/** @param {Values} values */
export function createRequest(values) {
  const sizes = ["vcpu", "memory_mib", "disk_mib"].filter((name) => values[name]);
  return {
    name: values.name.trim() || undefined,
    template: values.snapshot?.trim() ?? (values.tag ? `${values.template}:${values.tag}` : values.template),
    image: values.image?.trim(),
    resources:
      sizes.length > 0 ? Object.fromEntries(sizes.map((name) => [name, Number(values[name])])) : undefined,
    policy: policyOf(values),
    env: pairsOf(values.env, "Environment"),
    metadata: pairsOf(values.metadata, "Metadata"),
    timeout: values.timeout || undefined,
    auto_lifecycle: { stages: [{ at: "6h", action: "suspend" }], wake: { on: ["access"] } },
  };
}
