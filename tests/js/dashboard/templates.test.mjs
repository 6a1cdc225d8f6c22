// Real builds of a template, and a sandbox that starts from one.
import assert from "node:assert/strict";
import { after } from "node:test";
import { assertAccessible } from "./support/accessibility.mjs";
import { build, deleteSandboxes, list, shell } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

after(deleteSandboxes);

browserTest(
  "the user chooses among a template's tags, and finds its builds with their logs",
  async (user) => {
    const { page, press, field } = user;
    for (const tag of ["one", "two"]) await build(`tools:${tag}`, { steps: [{ env: { VERSION: tag } }] });
    await user.visit("/templates");
    await press("Start a sandbox", user.row("tools"));
    assert.deepEqual(
      await field("Tag")
        .locator("option")
        .evaluateAll((all) => all.map((each) => each.value).sort()),
      ["", "one", "two"],
    );
    await press("Start the sandbox");
    await field("Tag").and(page.locator(":invalid:focus")).waitFor();
    await assertAccessible(page);
    await field("Tag").selectOption("two");
    await press("Start the sandbox");
    await user.inState("running");
    assert.equal(await shell(user.place(), "echo $VERSION"), "two\n");
    assert.equal((await list("/sandboxes")).length, 1);

    await user.follow("Builds");
    await user.follow("tools", user.row("two").filter({ hasText: "ready" }));
    await user.region("Log").getByText("tools is ready").waitFor();
    await user.follow("Templates");
    await field("Select tools").check();
    await press("Delete");
    await user.submit("Delete");
    await user.row("tools").waitFor({ state: "detached" });
    assert.deepEqual(
      (await list("/templates")).map(({ name }) => name),
      ["base"],
    );
  },
);
