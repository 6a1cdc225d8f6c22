// Starting, watching and deleting real sandboxes.
import assert from "node:assert/strict";
import { afterEach } from "node:test";
import { assertAccessible } from "./support/accessibility.mjs";
import { api, create, deleteSandboxes, hook } from "./support/api.mjs";
import { browserTest, holdRequests } from "./support/browser.mjs";

afterEach(deleteSandboxes);

browserTest("the page stays if the user goes elsewhere while a sandbox starts", async (user) => {
  await user.visit("/sandboxes");
  await user.press("New sandbox");
  await user.field("Name").fill("slow");
  await user.field("Template").selectOption("base");
  const release = await holdRequests(user.page, (sent) => sent.method() === "POST");
  await user.press("Start the sandbox");
  await user.follow("Volumes");
  await user.notice("Start slow…");
  release();
  await user.notice("Started slow");
  assert.equal(user.place(), "/volumes");
  await assertAccessible(user.page);
  await user.follow("slow", user.region("Notifications"));
  await user.inState("running");
});

browserTest("a failed sandbox goes when it is deleted", async (user) => {
  const sandbox = await create({ name: "doomed" });
  await hook("destroy_the_vm");
  await user.visit("/sandboxes");
  await user.row("doomed").getByText("failed").waitFor();
  await user.follow("doomed");
  await user.inState("failed");
  await assertAccessible(user.page);
  await user.press("Delete");
  await user.submit("Delete");
  await user.page.getByText("No sandboxes.").waitFor();
  assert.equal((await api("GET", sandbox)).state, "deleted");
});
