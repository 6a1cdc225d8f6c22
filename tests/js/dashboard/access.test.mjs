// Signing in, roles, and text from a guest or a user.
import assert from "node:assert/strict";
import { after } from "node:test";
import { assertAccessible } from "./support/accessibility.mjs";
import { api, create, deleteSandboxes, shell } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

const MARKUP = "<img src=x onerror=alert(1)>";
const sandbox = await create({
  name: `${MARKUP}\u202e`,
  metadata: { [MARKUP]: MARKUP },
  policy: { allow: ["example.test"] },
});
await shell(
  sandbox,
  `curl -g 'http://api.example.test/${MARKUP.replaceAll(" ", "/")}'; touch $'${MARKUP}\\e[2J'`,
);
after(deleteSandboxes);

browserTest("nothing shows without a valid key, and a revoked key signs its user out", async (user) => {
  const { page, signIn, press, field } = user;
  const member = await api("POST", "/keys", { name: "laptop" });
  await page.goto(user.url);
  await signIn("wrong");
  await page.getByRole("alert").getByText(/key/).waitFor();
  assert.equal(await page.getByRole("navigation").count(), 0);
  await assertAccessible(page, ["light", "dark"]);
  await signIn(` ${member.key} `);
  await page.getByRole("heading", { name: "Sandboxes" }).waitFor();
  await page.reload();
  await page.getByText("laptop · default").waitFor();
  assert.deepEqual(await page.context().cookies(), []);
  assert.equal(await page.getByRole("link", { name: /API keys|Audit log/ }).count(), 0);

  await api("DELETE", `/keys/${member.id}`);
  await page.getByRole("alert").getByText(/key/).waitFor();
  await signIn();
  await press("Sign out");
  await field("API key").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

browserTest("text from a guest or a user stays text", async ({ page, visit, follow, faults }) => {
  const shows = async (text) => {
    await page.getByText(text).first().waitFor();
    assert.equal(await page.locator("main img").count(), 0);
    assert.doesNotMatch(await page.content(), /[\p{Bidi_Control}]|[^\P{Cc}\n]/u);
  };
  await visit("/blocked");
  await shows("/<img/src=x/onerror=alert(1)>");
  await follow("Sandboxes");
  await shows(`${MARKUP}\\u202e`);
  await follow(`${MARKUP}\\u202e`);
  await shows(`${MARKUP}=${MARKUP}`);
  await follow("Traffic log");
  await shows("/<img/src=x/onerror=alert(1)>");
  await follow("Files");
  await shows(`${MARKUP}\\u001b[2J`);
  assert.deepEqual(faults, []);
  await assert.rejects(
    page.evaluate(() => (document.createElement("p").innerHTML = "<b>")),
    /TrustedHTML/,
  );
  faults.length = 0;
});

browserTest("a link cannot make the dashboard call another route", async ({ page, visit }) => {
  const asked = [];
  page.on("request", (sent) => asked.push(sent.url()));
  await visit("/sandboxes/..%2Fkeys");
  await page.getByRole("heading", { name: "No such page" }).waitFor();
  assert.deepEqual(
    asked.filter((url) => url.includes("/v1/") && url.includes("keys")),
    [],
  );
});

const viewer = await api("POST", "/keys", { name: "viewer", role: "read_only" });

browserTest(
  "a read-only key sees the pages, and no button that changes anything is enabled",
  async ({ page, visit }) => {
    const harmless = ["Skip to the page", "Sign out", "Dismiss", "Dismiss all", "Learned policy", "Check"];
    for (const [path, name] of [
      ["/sandboxes", "New sandbox"],
      ["/sandboxes/new", "Start the sandbox"],
      [sandbox, "Allow"],
      [`${sandbox}/network`, "Remove example.test"],
      ["/volumes", "New volume"],
      ["/secrets", "New secret"],
    ]) {
      await visit(path);
      await page.getByRole("button", { name, exact: true, disabled: true }).first().waitFor();
      const enabled = await page.getByRole("button", { disabled: false }).allTextContents();
      assert.deepEqual(
        enabled.filter((label) => !harmless.includes(label)),
        [],
        path,
      );
    }
    await page.getByText("viewer · default · read-only").waitFor();
    await visit(`${sandbox}/files`);
    await page.getByText("A read-only key cannot look inside a sandbox.").waitFor();
  },
  { key: viewer.key },
);
