// The frame around every page. The top bar has a fixed place for each thing that can appear, so nothing moves.
/** @import { Page, Question } from "../types.js" */
import { QuestionsPanel } from "../network/questions.js";
import { dialog } from "../ui/dialog.js";
import { counted, time } from "../ui/format.js";
import { h, html, redraw } from "../ui/html.js";
import { hrefWith, parameter } from "../ui/location.js";
import { clearNotifications, notifications } from "../ui/notifications.js";
import { staleness } from "../ui/poll.js";
import { View } from "../ui/view.js";
import { navigation } from "./navigation.js";
import { currentRoute } from "./routes.js";
import { brand } from "./sign_in.js";

const focusPage = () => document.querySelector("main")?.focus({ preventScroll: true });

/** @param {ReturnType<typeof staleness>} stale */
const freshness = (stale) => html`
  <p class="freshness" role="status" data-stale=${Boolean(stale)} title=${stale?.reason}>
    ${stale ? html`<strong>Stale</strong>${stale.since && [" since ", time(stale.since)]}: ${stale.reason}` : "Live"}
  </p>`;

export class App extends View {
  /** @type {import("../ui/poll.js").Poll<Page<Question>>} */
  #questions = this.poll(() => "/questions", { whileHidden: true });
  #isMenuOpen = false;
  #shownPage = currentRoute().key;

  componentDidUpdate() {
    super.componentDidUpdate();
    const waiting = this.#questions.data?.data.length;
    const heading = document.querySelector("h1")?.textContent;
    document.title = `${waiting ? `(${waiting}) ` : ""}${heading} · Airlock`;
    const { key } = currentRoute();
    if (key === this.#shownPage) return;
    this.#shownPage = key;
    scrollTo(0, 0);
    focusPage();
  }

  componentWillUnmount() {
    super.componentWillUnmount();
    clearNotifications();
  }

  /** @param {boolean} isOpen */
  #setMenu(isOpen) {
    this.#isMenuOpen = isOpen;
    redraw();
  }

  render() {
    const { section, key, content } = currentRoute();
    const stale = staleness();
    const waiting = this.#questions.data?.data.length ?? 0;
    const isPanelOpen = parameter("panel") === "questions";
    return html`
      <header class="top-bar">
        <button type="button" class="skip" onClick=${focusPage}>Skip to the page</button>
        <button type="button" class="menu" aria-label="Menu" aria-controls="navigation"
          aria-expanded=${this.#isMenuOpen} onClick=${() => this.#setMenu(!this.#isMenuOpen)}>☰</button>
        ${brand()}${freshness(stale)}
        <a id="questions-link" class="button" data-waiting=${waiting > 0} aria-live="polite"
          href=${hrefWith({ panel: isPanelOpen ? null : "questions" })}>
          ${waiting > 0 ? counted(waiting, ["question", "questions"]) : this.#questions.data ? "No questions" : "Questions"}
        </a>
      </header>
      ${navigation(section, { isOpen: this.#isMenuOpen, close: () => this.#setMenu(false) })}
      ${isPanelOpen && h(QuestionsPanel, { questions: this.#questions })}
      <main tabindex="-1" data-stale=${Boolean(stale)}><div class="page" key=${key}>${content}</div></main>
      ${notifications()}
      <div key="dialog ${key}">${dialog()}</div>`;
  }
}
