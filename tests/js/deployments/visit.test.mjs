// One visit to the dashboard at DASHBOARD_URL, whose CA the user in HOME trusts. The calls to the API go straight to
// a server, so that only the browser's requests pass through the deployment.
import assert from "node:assert/strict";
import { mkdtemp } from "node:fs/promises";
import { after, test } from "node:test";
// Playwright 1.66 sends emulation.setMediaFeaturesOverride, which Firefox ESR 153 rejects.
import { firefox } from "playwright-core-firefox";
import { api, create, deleteSandboxes, TIMEOUT_MS, until } from "../dashboard/support/api.mjs";
import { launchBrowser, openDashboard } from "../dashboard/support/browser.mjs";

const { env } = process;

after(deleteSandboxes);

const rulesOf = async (sandbox) => (await api("GET", `${sandbox}/policy`)).allow;

/** Launches a browser with that home folder, whose NSS database has the CAs that it trusts. */
function launchIn(HOME) {
  const options = { env: { ...env, HOME }, timeout: TIMEOUT_MS };
  if (env.BROWSER_NAME === "chromium") return launchBrowser("chromium", options);
  // Firefox reads the database in its profile, and Playwright takes a profile only for a persistent context.
  Object.assign(options, { channel: "moz-firefox", executablePath: env.FIREFOX });
  let context;
  return {
    newContext: async (more) =>
      (context = await firefox.launchPersistentContext(`${HOME}/.pki/nssdb`, { ...options, ...more })),
    close: () => context?.close(),
  };
}

test("a browser that lacks the CA refuses the certificate", async (t) => {
  const browser = await launchIn(await mkdtemp(`${env.HOME}/stranger-`));
  t.after(() => browser.close());
  const page = await (await browser.newContext()).newPage();
  await assert.rejects(
    page.goto(`${env.DASHBOARD_URL}/dashboard/`, { timeout: TIMEOUT_MS }),
    /ERR_CERT_AUTHORITY_INVALID|SEC_ERROR_UNKNOWN_ISSUER/,
  );
});

test("a user signs in, uses a terminal, allows a host and answers a question", async (t) => {
  const agent = await create({ name: "agent" });
  const installer = await create({ name: "installer", policy: { default: "ask" } });
  const browser = await launchIn(env.HOME);
  let user;
  t.after(async () => {
    try {
      await user?.screenshot(`deployment-${env.BROWSER_NAME}`);
    } finally {
      await browser.close();
    }
  });
  user = await openDashboard(browser);
  const { page, follow, item, press, region, onScreen } = user;
  const curl = (path) =>
    user.enter(`curl -so /dev/null -w '${path}=%{http_code}\\n' https://api.example.test/${path}`);

  await user.visit("/sandboxes");
  await user.row("agent").waitFor();
  await user.row("installer").waitFor();

  await user.visit(agent);
  await page.reload();
  await page.getByRole("heading", { level: 1, name: "agent" }).waitFor();
  await user.inState("running");
  await user.openTerminal();
  await curl("blocked");
  await onScreen("blocked=000");
  await press("Allow", item("api.example.test", region("Blocked")));
  await until(async () => (await rulesOf(agent)).includes("api.example.test"), "the host is allowed");
  await curl("allowed");
  await onScreen("allowed=200");

  await user.visit(installer);
  await page.getByRole("heading", { level: 1, name: "installer" }).waitFor();
  await user.openTerminal();
  await curl("asked");
  await follow("1 question");
  await press("Always", item("api.example.test", region("Questions")));
  await page.getByRole("link", { name: "No questions" }).waitFor();
  await onScreen("asked=200");

  assert.deepEqual(await rulesOf(installer), ["api.example.test"]);
  assert.deepEqual(user.faults, []);
});
