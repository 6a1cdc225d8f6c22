// Real sandboxes that start from the form, a fork or a snapshot.
import assert from "node:assert/strict";
import { after } from "node:test";
import { assertAccessible } from "./support/accessibility.mjs";
import { api, create, deleteSandboxes, shell } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

const sandbox = await create({ name: "agent", auto_lifecycle: { wake: { on: ["access"] } } });
after(deleteSandboxes);

browserTest(
  "forks and snapshots form a tree, from which a sandbox is rolled back or started",
  async (user) => {
    const { press, submit } = user;
    const tree = user.region("Forks and snapshots");
    await shell(sandbox, "echo before > state");
    await user.visit(`${sandbox}/family`);
    await press("Snapshot");
    await submit("Take the snapshot", { Name: "saved" });
    await user.notice("Took the snapshot");
    await shell(sandbox, "echo after > state");
    await press("Fork");
    await submit("Fork", { "Number of copies": "2" });
    await user.notice("Started 2 forks.");
    await user.page.getByRole("button", { name: /^Roll back to saved/ }).click();
    await submit("Roll back");
    await user.notice("Rolled agent back");
    assert.equal(await shell(sandbox, "cat state"), "before\n");

    await tree.getByRole("link", { name: /^saved/ }).click();
    await user.row("disk and memory").getByRole("link", { name: "agent" }).waitFor();
    await press("Start a sandbox");
    await user.page.getByText(/^saved.* vCPU/).waitFor();
    await user.field("Name").fill("grandchild");
    await press("Start the sandbox");
    await user.inState("running");
    assert.equal(await shell(user.place(), "cat state"), "before\n");
    await user.follow("Family");
    const children = user.item("agent", tree).locator("> ul > li");
    await user.item("grandchild (this one)", children.filter({ hasText: "saved" })).waitFor();
    assert.equal(await children.count(), 3);
    await user.screenshot("family");

    await user.follow("Snapshots");
    await press("Select all");
    await press("Delete");
    await submit("Delete");
    await user.page.getByText("No snapshots.").waitFor();
  },
);

browserTest("the form starts a sandbox with its size, rules and secret", async (user) => {
  const { press, field } = user;
  await user.visit("/secrets");
  await press("New secret");
  await user.submit("Save", { Name: "orders", Value: "the-real-value", Hosts: "api.example.test" });
  await user.visit("/sandboxes/new");
  await field("Template").selectOption("base");
  await field("Memory (MiB)").fill("640");
  await field("@github").check();
  await field("Allow rules").fill("api.example.test\n");
  await field("Deny rules").fill("api.example.test/admin");
  await field("Environment").fill("MODE=a=b");
  await field("Metadata").fill("team=search");
  await press("Add a secret");
  await field("Variable").fill("ORDERS_KEY");
  await assertAccessible(user.page);
  await press("Start the sandbox");
  await user.inState("running");
  const made = user.place();
  const { resources, metadata } = await api("GET", made);
  assert.deepEqual([resources.memory_mib, metadata.team], [640, "search"]);
  const script = `echo $MODE $ORDERS_KEY; curl -s -H "Authorization: $ORDERS_KEY" https://api.example.test/with-secret
    curl -s -o /dev/null -w '%{http_code}' https://api.example.test/admin; curl -s https://github.com/`;
  const output = await shell(made, script);
  assert.match(output, /^a=b \S+\nserved by .*\n403served by/);
  assert.doesNotMatch(output, /the-real-value/);
  await api("DELETE", "/secrets/orders");
});
