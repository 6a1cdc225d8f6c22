// One modal dialog at a time.
/** @import { Content } from "./html.js" */
import { messageOf } from "../api/client.js";
import { h, html, redraw } from "./html.js";
import { notify } from "./notifications.js";
import { refreshAll } from "./poll.js";
import { View } from "./view.js";

/**
 * @typedef {object} DialogOptions
 * @property {string} title
 * @property {Content} body
 * @property {string} [submit] The label of the main button. Without one, the dialog only informs.
 * @property {"primary" | "danger"} [kind]
 * @property {(values: Record<string, string>) => Promise<Content | void>} [action] The dialog stays open
 *   while this runs, and shows its error. It returns what to say on success.
 */

/** @typedef {DialogOptions & {resolve(values: Record<string, string> | undefined): void}} OpenDialog */

/** @type {OpenDialog | undefined} */
let current;

/**
 * Resolves with the values of the dialog's fields, or with undefined if the user cancels.
 * @param {DialogOptions} options
 * @returns {Promise<Record<string, string> | undefined>}
 */
export function showDialog(options) {
  return new Promise((resolve) => {
    current = { ...options, resolve };
    redraw();
  });
}

/**
 * @param {string} title
 * @param {Content} consequence
 * @param {string} submit
 */
export const confirmAction = async (title, consequence, submit) =>
  (await showDialog({ title, body: html`<p>${consequence}</p>`, submit, kind: "danger" })) !== undefined;

/** @param {SubmitEvent} event */
export function submittedValues(event) {
  event.preventDefault();
  const fields = new FormData(/** @type {HTMLFormElement} */ (event.target));
  return /** @type {Record<string, string>} */ (Object.fromEntries(fields));
}

/** @typedef {{dialog: OpenDialog}} Props */

/** @extends {View<Props>} */
class Dialog extends View {
  /** @type {{current: HTMLDialogElement | null}} */
  #element = { current: null };
  #error = "";
  #isBusy = false;

  componentDidMount() {
    this.#element.current?.showModal();
  }

  componentWillUnmount() {
    super.componentWillUnmount();
    this.#close(undefined);
  }

  /** @param {Record<string, string> | undefined} values */
  #close(values) {
    // Closing, unlike removing, gives the focus back to the button that opened the dialog.
    this.#element.current?.close();
    if (current === this.props.dialog) current = undefined;
    this.props.dialog.resolve(values);
    redraw();
  }

  /** @param {SubmitEvent} event */
  async #submit(event) {
    const values = submittedValues(event);
    const { action, title } = this.props.dialog;
    if (!action) return this.#close(values);
    if (this.#isBusy) return;
    this.#isBusy = true;
    this.#error = "";
    redraw();
    try {
      const content = await action(values);
      if (content) notify({ kind: "success", content });
      this.#close(values);
    } catch (error) {
      this.#error = messageOf(error);
      if (!this.isShown) notify({ kind: "error", content: `${title}: ${this.#error}` });
    }
    this.#isBusy = false;
    redraw();
    refreshAll();
  }

  render() {
    const { title, body, submit, kind = "primary" } = this.props.dialog;
    const cancel = () => this.#close(undefined);
    return html`
      <dialog ref=${this.#element} aria-labelledby="dialog-title" onClose=${cancel}>
        <form onSubmit=${this.#submit.bind(this)}>
          <h2 id="dialog-title">${title}</h2>
          ${body}
          <div class="actions">
            <button type="button" onClick=${cancel}>${submit && !this.#isBusy ? "Cancel" : "Close"}</button>
            ${submit && html`<button class="filled ${kind}" aria-disabled=${this.#isBusy}>${submit}</button>`}
          </div>
          <p class="error" role="alert">${this.#error}</p>
        </form>
      </dialog>`;
  }
}

export const dialog = () => current && h(Dialog, { key: current, dialog: current });
