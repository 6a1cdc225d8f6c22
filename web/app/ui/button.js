import { isReadOnly } from "../api/caller.js";
import { h, html, redraw } from "./html.js";
import { View } from "./view.js";

/**
 * @typedef {object} ButtonOptions
 * @property {"primary" | "danger" | "plain"} [kind]
 * @property {string | false} [disabled] Why the button cannot be used now.
 * @property {boolean} [readsOnly] Whether a read-only key may use it.
 * @property {string} [name] For screen readers, where the label alone is ambiguous.
 */

/** @typedef {ButtonOptions & {label: string, action: () => unknown}} Props */

/** @extends {View<Props>} */
class Button extends View {
  #isBusy = false;

  async #press() {
    this.#isBusy = true;
    redraw();
    try {
      await this.props.action();
    } finally {
      this.#isBusy = false;
      redraw();
    }
  }

  render() {
    const { label, kind, disabled, readsOnly, name } = this.props;
    const reason = isReadOnly() && !readsOnly ? "Your key is read-only." : disabled;
    const isOff = Boolean(reason) || this.#isBusy;
    // The attribute `disabled` would take the keyboard's focus away.
    return html`
      <button type="button" class=${kind} aria-disabled=${isOff} aria-label=${name} title=${reason || null}
        onClick=${() => isOff || this.#press()}>${label}</button>`;
  }
}

/**
 * A button that is disabled while its action runs.
 * @param {string} label
 * @param {() => unknown} action
 * @param {ButtonOptions} [options]
 */
export const button = (label, action, options) => h(Button, { label, action, ...options });
