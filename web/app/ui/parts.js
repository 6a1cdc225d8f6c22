// Small pieces that every page uses.
/** @import { Content } from "./html.js" */
import { html } from "./html.js";

/** @type {(title: Content, description: Content, ...actions: Content[]) => Content} */
export const pageHeader = (title, description, ...actions) => html`
  <div class="page-header">
    <div>
      <h1>${title}</h1>
      <p class="quiet">${description}</p>
    </div>
    <div class="actions">${actions}</div>
  </div>`;

/** @type {(title: string, content: Content, ...actions: Content[]) => Content} */
export const card = (title, content, ...actions) => html`
  <section class="card" aria-label=${title}>
    <div class="card-header"><h2>${title}</h2><div class="actions">${actions}</div></div>
    ${content}
  </section>`;

/** @type {(word: string, kind?: string) => Content} */
export const badge = (word, kind = word) => html`<span class="badge" data-kind=${kind}>${word}</span>`;

/** @type {(share: number, text: string) => Content} */
export const meter = (share, text) => html`
  <span class="meter">
    <span class="bar" data-full=${share >= 0.9}><span style=${{ width: `${Math.min(share, 1) * 100}%` }} /></span>
    ${text}
  </span>`;

/** @param {Content} content */
export const emptyState = (content) => html`<p class="empty">${content}</p>`;

/** @param {{error: string}} poll One that has no data. */
export const loadingOrError = ({ error }) =>
  error ? html`<p class="empty error" role="alert">${error}</p>` : emptyState("Loading…");

/** @param {[string, Content][]} pairs Those without a value are left out. */
export const facts = (pairs) => html`
  <dl class="facts">
    ${pairs.map(([name, value]) => value && html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>`;

/**
 * Text with its line breaks and tabs. Other control characters are escaped.
 * @param {string} label
 * @param {string} text
 */
export const textBlock = (label, text) => html`
  <div class="text-block" role="group" aria-label=${label} tabindex="0">
    ${text.split(/\r?\n/).map((line) => html`<div>${line.replaceAll("\t", "    ")}</div>`)}
  </div>`;
