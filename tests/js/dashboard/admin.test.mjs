// Keys, quotas and the audit log. The node is fake.
import assert from "node:assert/strict";
import { assertAccessible } from "./support/accessibility.mjs";
import { api, apiClient, create, until } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

browserTest("a key is made, shown once, and revoked", async (user) => {
  await user.visit("/keys");
  await user.press("New key");
  await user.submit("Create", { Name: "ci", Role: "Read-only", "Valid for": "30 days" });
  const holder = apiClient({ key: (await user.field("The new key").textContent()).trim() });
  await assertAccessible(user.page, ["light", "dark"]);
  await user.press("Close", user.dialog);
  const { key } = await holder.api("GET", "/me");
  assert.deepEqual([key.name, key.role, key.expires_at !== null], ["ci", "read_only", true]);
  await user.field("Select ci").check();
  await user.press("Revoke");
  await user.submit("Revoke");
  await user.notice("Revoked ci.");
  await assert.rejects(holder.api("GET", "/me"), /unauthorized/);
});

browserTest("a tenant is made and its quotas are changed, and its member sees them", async (user) => {
  await user.visit("/quotas");
  await user.press("New tenant");
  await user.field("Name").fill("default");
  const place = await user.button("Save").boundingBox();
  await user.press("Save");
  await user.dialog
    .getByRole("alert")
    .getByText(/default/)
    .waitFor();
  assert.deepEqual(await user.button("Save").boundingBox(), place);
  await assertAccessible(user.page, ["light", "dark"]);
  await user.submit("Save", { Name: "research", Sandboxes: "5", "Storage (MiB)": "4096" });
  await user.press("Edit", user.row("research"));
  await user.submit("Save", { "Memory (MiB)": "2048", "Storage (MiB)": "" });
  const { quota } = await api("GET", "/tenants/research");
  assert.deepEqual(quota, { sandboxes: 5, memory_mib: 2048, storage_mib: null, creates_per_minute: null });

  const { key } = await api("POST", "/keys", { name: "student", tenant: "research" });
  await apiClient({ key }).create();
  await user.press("Sign out");
  await user.signIn(key);
  await user.row("research").getByText("1 of 5").waitFor();
  assert.equal(await user.row("").count(), 1);
  assert.equal(await user.page.getByRole("link", { name: "Nodes" }).count(), 0);
  await apiClient({ key }).deleteSandboxes();
});

browserTest(
  "the audit log shows the newest first, names sandboxes, and is filtered and paged",
  async (user) => {
    const { page, row } = user;
    for (let number = 1; number <= 25; ++number) await api("PUT", `/secrets/s${number}x`, { value: "x" });
    await create({ name: "audited" });
    await user.visit("/audit");
    await row("sandbox.create").getByRole("link", { name: "audited" }).waitFor();
    await user.follow("secret.set", row("s25x"));
    const startsWith = (name) =>
      until(async () => (await row("").first().textContent()).includes(name), `${name} is first`);
    await startsWith("s25x");
    await user.press("Next page");
    await startsWith("s5x");
    assert.equal(await row("").count(), 5);
    await user.follow("Time");
    await startsWith("s1x");
    await user.press("Next page");
    await startsWith("s21x");
    await page.getByText("21–25").waitFor();
  },
);
