import { apiKey, setCaller, signOutReason, storeKey } from "../api/caller.js";
import { get, messageOf } from "../api/client.js";
import { submittedValues } from "../ui/dialog.js";
import { input } from "../ui/fields.js";
import { html, redraw } from "../ui/html.js";
import { View } from "../ui/view.js";

export const brand = () => html`<span class="brand"><img src="icon.svg" alt="" />Airlock</span>`;

/** Asks for a key until the server accepts one, unless this tab already has a valid key. */
export class SignIn extends View {
  #problem = signOutReason();
  #isResuming = apiKey() !== null;

  componentDidMount() {
    document.title = "Sign in · Airlock";
    if (this.#isResuming) void this.#checkKey();
    else document.getElementById("field-key")?.focus();
  }

  async #checkKey() {
    try {
      setCaller(await get("/me"));
    } catch (error) {
      this.#problem = messageOf(error);
      this.#isResuming = false;
      redraw();
    }
  }

  /** @param {SubmitEvent} event */
  #submit(event) {
    const key = submittedValues(event).key.trim();
    // Other characters are not valid in an HTTP header.
    const isPlausible = /^[!-~]+$/.test(key);
    this.#problem = isPlausible ? "" : "A key has only letters, digits and punctuation.";
    redraw();
    if (!isPlausible) return;
    storeKey(key);
    void this.#checkKey();
  }

  render() {
    if (this.#isResuming) return html`<main class="sign-in"><p class="empty">Signing in…</p></main>`;
    const hint = "On the server, `airlock env` prints one.";
    return html`
      <main class="sign-in">
        <form class="card" onSubmit=${this.#submit.bind(this)}>
          <h1>${brand()}</h1>
          ${input("API key", "key", { type: "password", required: true, autocomplete: "current-password", hint })}
          <button class="primary">Sign in</button>
          <p class="error" role="alert">${this.#problem}</p>
        </form>
      </main>`;
  }
}
