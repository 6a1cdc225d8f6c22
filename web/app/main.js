// Signs in, shows the page that the URL's fragment names, and polls the server to refresh that page.
/** @import { Caller, Page } from "./types.js" */
import { KeyRefused, setKey } from "./api.js";
import { button, messageOf, notice, setReadOnly } from "./controls.js";
import { element, show } from "./dom.js";
import { egressPage } from "./pages/egress.js";
import { sandboxPage } from "./pages/sandbox.js";
import { sandboxesPage } from "./pages/sandboxes.js";
import { snapshotsPage } from "./pages/snapshots.js";
import { templatesPage } from "./pages/templates.js";
import { volumesPage } from "./pages/volumes.js";
import { brand, signIn } from "./sign_in.js";

const REFRESH_MS = 1500;

/** @type {Map<string, () => Page>} */
const SECTIONS = new Map([
  ["Sandboxes", sandboxesPage],
  ["Egress", egressPage],
  ["Templates", templatesPage],
  ["Snapshots", snapshotsPage],
  ["Volumes", volumesPage],
]);

/** @returns {[section: string, page: Page]} */
function chosenPage() {
  const id = location.hash.match(/^#\/sandboxes\/([\w-]+)$/)?.[1];
  if (id) return ["Sandboxes", sandboxPage(id)];
  for (const [section, make] of SECTIONS) {
    if (location.hash === `#/${section.toLowerCase()}`) return [section, make()];
  }
  return ["Sandboxes", sandboxesPage()];
}

/**
 * @param {Caller} caller
 * @param {string} current
 * @param {() => void} signOut
 */
function navigation(caller, current, signOut) {
  const links = [...SECTIONS.keys()].map((section) =>
    element(
      "a",
      { href: `#/${section.toLowerCase()}`, "aria-current": String(section === current) },
      section,
    ),
  );
  const role = caller.key.role === "read_only" ? " · read-only" : "";
  const who = element("span", { class: "quiet who" }, `${caller.key.name} · ${caller.tenant.name}${role}`);
  return element(
    "nav",
    {},
    brand(),
    ...links,
    who,
    button("Sign out", async () => signOut(), { changesServer: false }),
  );
}

/** Resolves when the next refresh is due. A hidden tab does not poll. */
function nextRefresh() {
  const waiting = new AbortController();
  return new Promise((resolve) => {
    const options = { signal: waiting.signal };
    addEventListener("actionfinished", resolve, options);
    document.addEventListener("visibilitychange", resolve, options);
    if (!document.hidden) setTimeout(resolve, REFRESH_MS);
  }).finally(() => waiting.abort());
}

/**
 * Shows the current page. Resolves with undefined on navigation, or with the reason on sign-out.
 * @param {Caller} caller
 * @returns {Promise<string | undefined>}
 */
async function showPage(caller) {
  /** @type {PromiseWithResolvers<string | undefined>} */
  const { promise: signOutReason, resolve: end } = Promise.withResolvers();
  const showing = new AbortController();
  const [section, page] = chosenPage();
  const refreshError = element("p", { class: "notice", role: "status" });
  document.title = `${page.title} · Airlock`;
  show(notice);
  document.body.replaceChildren(
    navigation(caller, section, () => end("")),
    element("main", {}, refreshError, notice, ...page.content),
  );
  for (const name of ["hashchange", "pagehide"])
    addEventListener(name, () => end(undefined), { signal: showing.signal });
  const poll = async () => {
    for (; !showing.signal.aborted; await nextRefresh()) {
      await page.refresh().then(
        () => show(refreshError),
        (error) => (error instanceof KeyRefused ? end(error.message) : show(refreshError, messageOf(error))),
      );
    }
  };
  poll();
  const reason = await signOutReason;
  showing.abort();
  page.close?.();
  return reason;
}

for (let reason = ""; ; setKey(null)) {
  const caller = await signIn(reason);
  setReadOnly(caller.key.role === "read_only");
  let signOutReason;
  while (signOutReason === undefined) signOutReason = await showPage(caller);
  reason = signOutReason;
}
