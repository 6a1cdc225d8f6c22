/** @import { Section } from "./routes.js" */
import { signedIn, signOut } from "../api/caller.js";
import { button } from "../ui/button.js";
import { html } from "../ui/html.js";
import { SECTIONS } from "./routes.js";

/**
 * @param {Section | undefined} current
 * @param {{isOpen: boolean, close(): void}} menu On a narrow screen, the navigation is a menu.
 */
export function navigation(current, menu) {
  const caller = signedIn();
  const offered = SECTIONS.filter((section) => section.isOffered?.() ?? true);
  /** @param {Section} section */
  const link = (section) => html`
    <a href="#/${section.path}" aria-current=${section === current && "page"} onClick=${menu.close}>
      ${section.title}
    </a>`;
  const role = caller?.key.role === "read_only" ? " · read-only" : "";
  return html`
    <nav id="navigation" class="sidebar" aria-label="Main" data-open=${menu.isOpen}>
      ${[...Map.groupBy(offered, ({ group }) => group)].map(
        ([group, sections]) => html`<p class="group">${group}</p>${sections.map(link)}`,
      )}
      <div class="account">
        <p class="quiet">${`${caller?.key.name} · ${caller?.tenant.name}${role}`}</p>
        ${button("Sign out", () => signOut(""), { readsOnly: true })}
      </div>
    </nav>`;
}
