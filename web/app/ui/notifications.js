// The progress and outcome of actions. They float over the page, so they are always in sight and move nothing.
/** @import { Content } from "./html.js" */
import { messageOf } from "../api/client.js";
import { html, redraw } from "./html.js";
import { refreshAll } from "./poll.js";

const PROGRESS_DELAY_MS = 700;
const SUCCESS_LIFETIME_MS = 8000;
const MAX_SHOWN = 4;

/** @typedef {{kind: "progress" | "success" | "error", content: Content}} Notice */

/** @type {Set<Notice>} */
const notices = new Set();

/** @param {Notice} notice */
function dismiss(notice) {
  notices.delete(notice);
  redraw();
}

/** @param {Notice} notice An error stays until it is dismissed. A success replaces the previous one. */
export function notify(notice) {
  if (notice.kind === "success") {
    for (const each of notices) if (each.kind === "success") notices.delete(each);
    setTimeout(() => dismiss(notice), SUCCESS_LIFETIME_MS);
  }
  notices.add(notice);
  redraw();
}

export const clearNotifications = () => notices.clear();

/**
 * Runs an action, reports how it went, and refreshes the page. The action outlives the view that started it.
 * @param {string} title Such as "Pause agent".
 * @param {() => Promise<Content | void>} action It returns what to say on success, if anything.
 */
export async function runAction(title, action) {
  /** @type {Notice} */
  const progress = { kind: "progress", content: `${title}…` };
  const timer = setTimeout(() => notify(progress), PROGRESS_DELAY_MS);
  try {
    const content = await action();
    if (content) notify({ kind: "success", content });
  } catch (error) {
    notify({ kind: "error", content: html`<strong>${title}:</strong> ${messageOf(error)}` });
  }
  clearTimeout(timer);
  dismiss(progress);
  refreshAll();
}

/** @param {Notice} notice */
const noticeView = (notice) => html`
  <div key=${notice} class="notice" data-kind=${notice.kind} role=${notice.kind === "error" ? "alert" : null}>
    <p>${notice.content}</p>
    <button type="button" class="plain" aria-label="Close this message" onClick=${() => dismiss(notice)}>✕</button>
  </div>`;

export const notifications = () => html`
  <section class="notifications" aria-label="Notifications" aria-live="polite">
    ${[...notices].slice(-MAX_SHOWN).map(noticeView)}
  </section>`;
