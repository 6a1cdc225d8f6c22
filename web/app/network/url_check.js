import { withQuery } from "../api/client.js";
import { submittedValues } from "../ui/dialog.js";
import { options } from "../ui/fields.js";
import { html, redraw } from "../ui/html.js";
import { badge, card, loadingOrError } from "../ui/parts.js";
import { View } from "../ui/view.js";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];

/** @typedef {{id: string}} Props */

/**
 * Says what the policy would do with a request. The answer is polled, so it follows changes of the policy.
 * @extends {View<Props>}
 */
export class UrlCheck extends View {
  /** @type {Record<string, string> | undefined} */
  #asked;
  /** @type {import("../ui/poll.js").Poll<{allowed: boolean, asks: boolean, requires_credential: boolean, why: string}>} */
  #verdict = this.poll(() =>
    this.#asked ? withQuery(`/sandboxes/${this.props.id}/policy:check`, this.#asked) : null,
  );

  #result() {
    const verdict = this.#verdict.isBehind ? undefined : this.#verdict.data;
    if (!verdict) return loadingOrError(this.#verdict);
    const word = verdict.allowed ? "allowed" : verdict.asks ? "would ask" : "not allowed";
    const condition = verdict.requires_credential && ", but only with its credential";
    return html`<p class="padded">${badge(word)} <code>${this.#asked?.method} ${this.#asked?.url}</code>: ${verdict.why}${condition}</p>`;
  }

  render() {
    /** @param {SubmitEvent} event */
    const check = (event) => {
      this.#asked = submittedValues(event);
      redraw();
    };
    const content = html`
      <form class="toolbar" onSubmit=${check}>
        <select name="method" aria-label="Method">${options(METHODS.map((each) => [each, each]))}</select>
        <input name="url" class="grow" aria-label="URL" placeholder="https://api.example.com/v1" required />
        <button>Check</button>
      </form>
      <div role="status">${this.#asked && this.#result()}</div>`;
    return card("Check a URL", content);
  }
}
