// Every view and dialog with real data, under axe, in both colour schemes, on a desktop and on a phone.
// It leaves a screenshot of each in SCREENSHOTS.
import assert from "node:assert/strict";
import { after } from "node:test";
import { assertAccessible, assertInSight } from "./support/accessibility.mjs";
import { api, build, create, deleteSandboxes, operate, shell, until } from "./support/api.mjs";
import { browserTest, DESKTOP, PHONE } from "./support/browser.mjs";

await api("PUT", "/secrets/anthropic", { value: "a-value", hosts: ["api.anthropic.com"] });
await api("POST", "/volumes", { name: "datasets", size_mib: 256 });
const built = await build("tools:v1", { steps: [{ run: "echo installing the tools" }] });
const sandbox = await create({
  name: "review-agent",
  metadata: { team: "platform" },
  volumes: [{ name: "datasets", path: "/data" }],
  policy: {
    allow: ["api.anthropic.com", "GET api.github.com"],
    deny: ["example.com"],
    secrets: [{ env: "ANTHROPIC_API_KEY", name: "anthropic" }],
  },
});
const asker = await create({ name: "installer", policy: { default: "ask" } });
await operate(
  "POST",
  `${await create({ name: `nightly-${"evaluation-".repeat(8)}run`, template: "tools:v1" })}:pause`,
);
await api("POST", `${sandbox}/processes`, { command: ["python3", "-m", "http.server", "8000"] });
await until(() => shell(sandbox, "curl -s localhost:8000"), "the server listens");
await shell(
  sandbox,
  "echo notes | tee notes.txt /data/notes.txt; mkdir src; curl -s https://api.anthropic.com/v1/models https://example.com",
);
await api("POST", `${sandbox}/snapshots`, { name: "before-review" });
after(async () => {
  await deleteSandboxes();
  for (const path of ["/secrets/anthropic", "/templates/tools"]) await api("DELETE", path);
});

// Each has a name, a path, text that shows once its data is there, and the buttons that open its dialogs.
const VIEWS = [
  ["sandboxes", "/sandboxes", "review-agent"],
  ["new-sandbox", "/sandboxes/new", "@github"],
  ["overview", sandbox, "Allow opens", "Snapshot", "Fork", "Delete"],
  [
    "policy",
    `${sandbox}/network`,
    "GET api.github.com",
    "Add allow rules",
    "Add deny rules",
    "Change the default",
    "Learned policy",
  ],
  ["traffic", `${sandbox}/traffic`, "/v1/models"],
  ["files", `${sandbox}/files?q=notes`, "notes.txt", "New directory", "View"],
  ["processes", `${sandbox}/processes`, "http.server"],
  ["ports", `${sandbox}/ports?q=8000`, "0.0.0.0", "Connect"],
  ["logs", `${sandbox}/logs?q=http.server`, "http.server"],
  ["tree", `${sandbox}/family`, "before-review", /^Roll back/],
  ["blocked", "/blocked", "Allow opens"],
  ["templates", "/templates", "this tenant"],
  ["builds", "/builds", "v1"],
  ["build", `/builds/${built}`, "installing the tools"],
  ["snapshots", "/snapshots", "before-review"],
  ["volumes", "/volumes", "review-agent", "New volume", "Clone"],
  ["volume", "/volumes/datasets", "notes.txt"],
  ["secrets", "/secrets", "api.anthropic.com", "New secret", "Rotate"],
  ["keys", "/keys", "yours", "New key"],
  ["quotas", "/quotas", "no limit", "New tenant", "Edit"],
  ["nodes", "/nodes", "1 node"],
  ["audit", "/audit", "review-agent"],
  ["missing-page", "/none", "No such page"],
  ["missing-sandbox", "/sandboxes/sbx_00000000-0000-4000-8000-000000000000", "not found"],
];

browserTest("a sandbox's page shows a terminal beside what it was refused", async (user) => {
  await user.visit(sandbox);
  await user.openTerminal();
  await user.enter("curl https://api.github.com/repos");
  await user.onScreen("served by");
  await user.enter("curl -X POST https://api.github.com/repos/acme/app/issues");
  await user.onScreen("blocked this request");
  await user.item("POST api.github.com").waitFor();
  await user.press("Show 1 new");
  await user.screenshot("sandbox");
  await assertAccessible(user.page, ["light", "dark"]);
  await user.press("Show the screen");
  await user.page.getByText("This sandbox shows no screen.").waitFor();
});

browserTest("the accessibility check finds a button without a name", async ({ page, visit }) => {
  await visit("/none");
  await page.evaluate(() => document.querySelector("main").append(document.createElement("button")));
  await assert.rejects(assertAccessible(page), /button-name/);
});

for (const [device, viewport] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
  const check = async (user, name) => {
    await user.screenshot(`${device}-${name}`);
    await assertAccessible(user.page, ["light", "dark"]);
  };

  browserTest(
    `every view and dialog is accessible on a ${device}`,
    async (user) => {
      for (const [name, path, text, ...openers] of VIEWS) {
        await user.visit(path);
        await user.page.getByRole("main").getByText(text).first().waitFor();
        await check(user, name);
        for (const [index, opener] of openers.entries()) {
          await user.button(opener).first().click();
          await assertInSight(user.dialog.getByRole("button").last());
          await check(user, `${name}-dialog-${index}`);
          await user.page.keyboard.press("Escape");
          await user.dialog.waitFor({ state: "detached" });
        }
      }
    },
    { viewport },
  );

  browserTest(
    `the navigation and the questions are accessible on a ${device}`,
    async (user) => {
      await user.visit("/sandboxes");
      if (viewport === PHONE) await user.press("Menu");
      await check(user, "menu");
      await user.follow("Blocked traffic");
      const answer = shell(asker, "curl -s https://pip.mirror.test/simple/requests/");
      await user.follow("1 question");
      await assertInSight(user.button("Always"));
      await check(user, "questions");
      await user.page.emulateMedia({ colorScheme: "dark" });
      await user.screenshot(`${device}-dark`);
      await user.press("Once");
      await answer;
    },
    { viewport },
  );
}
