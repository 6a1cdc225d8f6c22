// One visit without a pointer.
import assert from "node:assert/strict";
import { after } from "node:test";
import { assertInSight } from "./support/accessibility.mjs";
import { api, create, deleteSandboxes } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

const MAX_TAB_STOPS = 80;

after(deleteSandboxes);

browserTest(
  "the keyboard alone signs in, uses and leaves the terminal, allows a host and deletes",
  async (user) => {
    const { page, button } = user;
    const { keyboard } = page;
    const isFocused = (target) => target.evaluate((element) => element === document.activeElement);
    async function use(target, key = "Enter") {
      await target.waitFor();
      for (let stops = 0; !(await isFocused(target)); ++stops) {
        assert.ok(stops < MAX_TAB_STOPS, `Tab does not reach ${target}`);
        await keyboard.press("Tab");
      }
      await assertInSight(target);
      await keyboard.press(key);
    }
    const link = (name) => page.getByRole("link", { name, exact: true });
    const sandbox = await create({ name: "agent" });
    await page.goto(user.url);
    await user.field("API key").waitFor();
    await keyboard.type(`${process.env.AIRLOCK_API_KEY}\n`);
    await use(button("Skip to the page"));
    await use(link("agent"));

    await use(button("Open a terminal"));
    await user.onScreen("$");
    await keyboard.type("curl https://api.example.test/\n");
    await user.onScreen("access denied");
    await keyboard.press("Control+.");
    await use(button("Allow"));
    await page.getByText("No longer applies").waitFor();
    assert.deepEqual((await api("GET", `${sandbox}/policy`)).allow, ["api.example.test"]);
    assert.ok(await page.evaluate(() => document.activeElement !== document.body), "the focus was lost");

    await use(link("No questions"));
    await user.region("Questions").waitFor();
    await keyboard.press("Escape");
    await user.region("Questions").waitFor({ state: "detached" });
    assert.ok(await isFocused(link("No questions")));

    await use(link("Sandboxes"));
    await use(user.field("Select agent"), "Space");
    await use(button("Delete"));
    await user.dialog.waitFor();
    await keyboard.press("Escape");
    await user.dialog.waitFor({ state: "detached" });
    assert.ok(await isFocused(button("Delete")));
    await keyboard.press("Enter");
    await use(button("Delete", user.dialog));
    await page.getByText("No sandboxes.").waitFor();
  },
);
