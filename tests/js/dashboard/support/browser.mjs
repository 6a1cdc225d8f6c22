// Drives the dashboard as a user would. The browser, the URL and the key are parameters, and their defaults
// come from the environment: BROWSER_NAME, CHROMIUM or FIREFOX, DASHBOARD_URL or AIRLOCK_URL, AIRLOCK_API_KEY.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { TIMEOUT_MS } from "./api.mjs";

const { env } = process;

export const DESKTOP = { width: 1366, height: 860 };
export const PHONE = { width: 375, height: 740 };

export async function launchBrowser(name = env.BROWSER_NAME ?? "chromium", options = {}) {
  if (name === "chromium")
    return chromium.launch({ executablePath: env.CHROMIUM, timeout: TIMEOUT_MS, ...options });
  // Playwright 1.66 sends a command that Firefox ESR rejects, so this is an older one.
  const { firefox } = await import("playwright-core-firefox");
  // This channel drives an unpatched Firefox, over WebDriver BiDi.
  return firefox.launch({
    channel: "moz-firefox",
    executablePath: env.FIREFOX,
    timeout: TIMEOUT_MS,
    ...options,
  });
}

/** Opens a tab with storage of its own. `faults` collects what no page may ever do. */
export async function openDashboard(browser, options = {}) {
  const {
    url = env.DASHBOARD_URL ?? env.AIRLOCK_URL,
    key = env.AIRLOCK_API_KEY,
    ...contextOptions
  } = options;
  const context = await browser.newContext({ viewport: DESKTOP, ...contextOptions });
  const page = await context.newPage();
  page.setDefaultTimeout(TIMEOUT_MS);

  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content.Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (sent) => new URL(sent.url()).origin === new URL(url).origin || faults.push(sent.url()));
  page.on("dialog", (dialog) => {
    faults.push(dialog.message());
    return dialog.dismiss();
  });

  const button = (name, scope = page) => scope.getByRole("button", { name, exact: true });
  const press = (name, scope) => button(name, scope).click();
  const region = (name) => page.getByRole("region", { name, exact: true });
  const field = (label, scope = page) => scope.getByLabel(label, { exact: true });
  const dialog = page.getByRole("dialog");
  const onScreen = (text) => region("Terminal").locator(".xterm-rows").getByText(text).first().waitFor();

  async function signIn(text = key) {
    await field("API key").fill(text);
    await press("Sign in");
  }

  let isSignedIn = false;
  return {
    page,
    faults,
    dialog,
    button,
    press,
    region,
    field,
    onScreen,
    signIn,
    url,
    follow: (name, scope = page) => scope.getByRole("link", { name, exact: true }).click(),
    row: (hasText, scope = page) => scope.locator("tbody").getByRole("row").filter({ hasText }),
    item: (hasText, scope = page) => scope.getByRole("listitem").filter({ hasText }),
    notice: (text) => region("Notifications").getByText(text).first().waitFor(),
    inState: (state) =>
      page.getByRole("status", { name: "State" }).getByText(state, { exact: true }).waitFor(),
    place: () => new URL(page.url()).hash.slice(1),
    screenshot: (name, more) => page.screenshot({ path: `${env.SCREENSHOTS}/${name}.png`, ...more }),
    close: () => context.close(),

    /** Goes to a view, such as /sandboxes?state=running, and signs in the first time. */
    async visit(path) {
      await page.goto(`${url}/dashboard/#${path}`);
      if (!isSignedIn) await signIn();
      isSignedIn = true;
      await page.getByRole("banner").waitFor();
    },

    /** Fills in the open dialog, by the labels of its fields, and waits until it has closed. */
    async submit(name, values = {}) {
      const form = await dialog.elementHandle();
      for (const [label, value] of Object.entries(values)) {
        const isMenu = await field(label, dialog).evaluate((element) => element.tagName === "SELECT");
        await (isMenu
          ? field(label, dialog).selectOption({ label: value })
          : field(label, dialog).fill(value));
      }
      await press(name, dialog);
      await form.waitForElementState("hidden");
    },

    async openTerminal() {
      await press("Open a terminal");
      await onScreen("$");
    },

    async enter(line) {
      await region("Terminal").locator(".xterm").click();
      await page.keyboard.type(`${line}\n`);
    },
  };
}

let sharedBrowser;
after(async () => (await sharedBrowser)?.close());

/** A test with a tab of its own, in a browser that the file's tests share. */
export function browserTest(name, body, options) {
  test(name, async () => {
    const dashboard = await openDashboard(await (sharedBrowser ??= launchBrowser()), options);
    try {
      await body(dashboard);
    } catch (error) {
      await dashboard.screenshot(`failed-${name.replace(/\W+/g, "-").slice(0, 60)}`);
      throw dashboard.faults.length > 0 ? new Error(dashboard.faults.join("\n"), { cause: error }) : error;
    } finally {
      await dashboard.close();
    }
    assert.deepEqual(dashboard.faults, []);
  });
}

/** Holds back the requests that match, until the returned function is called. */
export async function holdRequests(page, matches) {
  const { promise, resolve } = Promise.withResolvers();
  await page.route("**/v1/**", (route) =>
    matches(route.request()) ? promise.then(() => route.continue()) : route.fallback(),
  );
  return resolve;
}
