import assert from "node:assert/strict";
import { after } from "node:test";
import { assertAccessible, assertInSight } from "./support/accessibility.mjs";
import { api, create, deleteSandboxes, shell } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

after(deleteSandboxes);

browserTest("a question shows on any page, and its answer lets the guest's client go on", async (user) => {
  const { page, press, button } = user;
  const sandbox = await create({ name: "installer", policy: { default: "ask" } });
  const status = (host) => shell(sandbox, `curl -s -o /dev/null -w '%{http_code}' https://${host}/simple`);
  const question = (host) => user.item(host, user.region("Questions"));
  await user.visit("/secrets");
  const place = await button("New secret").boundingBox();

  const always = status("api.example.test");
  await assertInSight(page.getByRole("link", { name: "1 question" }));
  assert.deepEqual(await button("New secret").boundingBox(), place);
  assert.match(await page.title(), /^\(1\) Secrets/);
  await user.follow("1 question");
  await question("api.example.test").getByRole("link", { name: "installer" }).waitFor();

  const once = status("other.example.test");
  const second = await button("Once", question("other.example.test")).boundingBox();
  await user.screenshot("questions");
  await press("Always", question("api.example.test"));
  assert.equal(await always, "200");
  await page.getByRole("link", { name: "1 question" }).waitFor();
  assert.deepEqual(await button("Once", question("other.example.test")).boundingBox(), second);
  await press("Once", question("other.example.test"));
  assert.equal(await once, "200");

  const refused = status("good.cdn.test");
  await question("good.cdn.test").waitFor();
  await assertAccessible(page);
  await press("No", question("good.cdn.test"));
  assert.equal(await refused, "403");
  await page.getByRole("link", { name: "No questions" }).waitFor();
  assert.deepEqual((await api("GET", `${sandbox}/policy`)).allow, ["api.example.test"]);
});
