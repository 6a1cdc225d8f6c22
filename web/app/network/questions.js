// Requests that wait for an answer. A guest decides when they come and go, so a row keeps its place until the
// panel is closed or cleared.
/** @import { Page, Question } from "../types.js" */
/** @import { Poll } from "../ui/poll.js" */
import { ApiError, change } from "../api/client.js";
import { button } from "../ui/button.js";
import { sandboxLink, sandboxOf, time } from "../ui/format.js";
import { html } from "../ui/html.js";
import { hrefWith, navigate } from "../ui/location.js";
import { runAction } from "../ui/notifications.js";
import { emptyState, loadingOrError } from "../ui/parts.js";
import { RowOrder } from "../ui/row_order.js";
import { View } from "../ui/view.js";
import { trafficKey } from "./dismissals.js";
import { OfferChoices, targetText } from "./traffic.js";

const OUTCOMES = { once: "Allowed once", always: "Allowed, and the rule added", no: "Refused" };

function close() {
  navigate(hrefWith({ panel: null }));
  document.getElementById("questions-link")?.focus();
}

/** @typedef {{questions: Poll<Page<Question>>}} Props */

/** @extends {View<Props>} */
export class QuestionsPanel extends View {
  /** @type {RowOrder<Question>} */
  #order = new RowOrder((row) => trafficKey(row));
  #choices = new OfferChoices();
  /** @type {Map<string, string>} */
  #outcomes = new Map();

  componentDidMount() {
    document.getElementById("questions")?.focus();
  }

  /**
   * @param {Question} question
   * @param {keyof typeof OUTCOMES} answer
   */
  #answer(question, answer) {
    const key = trafficKey(question);
    const rule = answer === "always" ? this.#choices.chosen(key, question.offers).rule : undefined;
    const path = `/sandboxes/${question.sandbox_id}/questions/${question.id}:answer`;
    return runAction(`Answer for ${targetText(question)}`, async () => {
      await change("POST", path, { answer, rule }).catch((error) => {
        const isGone = error instanceof ApiError && error.status === 404;
        throw isGone ? new Error("The request no longer waits, so your answer had no effect.") : error;
      });
      this.#outcomes.set(key, OUTCOMES[answer]);
    });
  }

  /** @param {{key: string, item: Question, isGone: boolean}} row */
  #row({ key, item, isGone }) {
    const outcome = this.#outcomes.get(key) ?? (isGone && "No longer waiting");
    const hasOffer = item.offers.length > 0;
    const buttons = [
      button("Once", () => this.#answer(item, "once"), { kind: "primary" }),
      button("Always", () => this.#answer(item, "always"), {
        disabled: !hasOffer && "No rule fits this request.",
      }),
      button("No", () => this.#answer(item, "no"), { kind: "danger" }),
    ];
    return html`
      <li key=${key} class=${outcome ? "settled" : null}>
        <div class="description">
          <code>${targetText(item)}</code>
          ${item.websocket && html`<p>It opens a WebSocket, which Once allows until it closes.</p>`}
          ${hasOffer && this.#choices.view(key, item.offers, "Always")}
          <p class="quiet one-line">${sandboxLink(sandboxOf(item))} · waits until ${time(item.expires_at)}</p>
        </div>
        <div class="actions">${outcome ? html`<span class="outcome">${outcome}</span>` : buttons}</div>
      </li>`;
  }

  render() {
    const { questions } = this.props;
    const rows = this.#order.update(questions.data?.data ?? []);
    const disabled = !rows.some((row) => row.isGone) && "No question is settled.";
    const empty = "No request is waiting. A sandbox asks only if its policy says so.";
    return html`
      <section id="questions" class="panel" aria-label="Questions" tabindex="-1"
        onKeyDown=${(/** @type {KeyboardEvent} */ event) => event.key === "Escape" && close()}>
        <div class="card-header">
          <h2>Questions</h2>
          <div class="actions">
            ${button("Clear settled", () => this.#order.reset(), { kind: "plain", readsOnly: true, disabled })}
            ${button("Close", close, { readsOnly: true })}
          </div>
        </div>
        <div class="traffic-rows">
          ${questions.data ? rows.length === 0 && emptyState(empty) : loadingOrError(questions)}
          <ul>${rows.map((row) => this.#row(row))}</ul>
          ${questions.data?.truncated && emptyState("More requests may be waiting than are listed.")}
        </div>
      </section>`;
  }
}
