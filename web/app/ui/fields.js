// Labelled form fields. They are uncontrolled, so a redraw leaves what the user has typed.
/** @import { Content } from "./html.js" */
import { html } from "./html.js";

/** @typedef {{hint?: string} & Record<string, unknown>} FieldOptions The rest are attributes. */

/**
 * @param {string} tag
 * @param {string} label
 * @param {string} name
 * @param {FieldOptions} options
 * @param {Content} [children]
 */
function field(tag, label, name, { hint, ...attributes }, children) {
  const id = `field-${name}`;
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      <${tag} id=${id} name=${name} aria-describedby=${hint && `${id}-hint`} ...${attributes}>${children}<//>
      ${hint && html`<small id="${id}-hint">${hint}</small>`}
    </div>`;
}

const PLAIN_TEXT = { autocomplete: "off", autocapitalize: "off", spellcheck: false };

/** @type {(label: string, name: string, options?: FieldOptions) => Content} */
export const input = (label, name, options) => field("input", label, name, { ...PLAIN_TEXT, ...options });

/** @type {(label: string, name: string, options?: FieldOptions) => Content} */
export const textArea = (label, name, options) =>
  field("textarea", label, name, { ...PLAIN_TEXT, rows: 3, ...options });

/** @param {[value: string, label: string][]} choices */
export const options = (choices) =>
  choices.map(([value, label]) => html`<option key=${value} value=${value}>${label}</option>`);

/** @type {(label: string, name: string, choices: [string, string][], options?: FieldOptions) => Content} */
export const select = (label, name, choices, attributes = {}) =>
  field("select", label, name, attributes, options(choices));

/** @type {(label: string, name: string, attributes?: Record<string, unknown>) => Content} */
export const checkbox = (label, name, attributes) =>
  html`<label class="check"><input type="checkbox" name=${name} ...${attributes} />${label}</label>`;

/** @param {Event} event */
export const valueOf = (event) => /** @type {HTMLInputElement} */ (event.target).value;

/**
 * @param {string} text
 * @param {RegExp} [separator] By default, each line is an item.
 */
export const itemsOf = (text, separator = /\n/) =>
  text
    .split(separator)
    .map((item) => item.trim())
    .filter(Boolean);

export const COMMAS_OR_SPACES = /[\s,]+/;
