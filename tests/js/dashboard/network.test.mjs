// The policy and the blocked traffic of real sandboxes. The server's ceiling excludes evil.test.
import assert from "node:assert/strict";
import { afterEach } from "node:test";
import { assertAccessible } from "./support/accessibility.mjs";
import { api, create, deleteSandboxes, shell } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

afterEach(deleteSandboxes);

const [SERVED, REFUSED] = ["served", "refused by the gateway"];

/** What the guest gets for each request, which is given as curl's arguments. */
async function outcomes(sandbox, ...requests) {
  const each = requests.map((request) => `-s -o /dev/null -w '%{http_code} %{errormsg}\\n' ${request}`);
  const lines = (await shell(sandbox, `curl ${each.join(" --next ")}`)).trim().split("\n");
  // A host that no rule covers is refused during the TLS handshake.
  return lines.map((line) =>
    /^403|access denied/.test(line) ? REFUSED : line.trim() === "200" ? SERVED : line,
  );
}

const policyOf = (sandbox) => api("GET", `${sandbox}/policy`);

browserTest("the policy is shown and can be edited, and HTTPS works after Allow", async (user) => {
  const { item, press, region, submit } = user;
  const sandbox = await create({ name: "agent", policy: { allow: ["other.example.test"] } });
  const url = "https://api.example.test/v1/orders";
  await user.visit(`${sandbox}/network`);
  await item("other.example.test", region("Policy")).waitFor();
  assert.deepEqual(await outcomes(sandbox, url), [REFUSED]);
  await press("Allow", item("api.example.test", region("Blocked")));
  await item("api.example.test", region("Policy")).waitFor();
  assert.deepEqual(await outcomes(sandbox, url), [SERVED]);

  await press("Add deny rules");
  await submit("Deny", { Rules: "api.example.test/v1/orders" });
  await press("Add allow rules");
  // A change that the page has not seen is not lost.
  await api("POST", `${sandbox}/policy:allow`, { rules: ["deep.er.example.test"] });
  await submit("Allow", { Rules: "example.test", Duration: "For 10 minutes" });
  await item(/example.test until/, region("Policy")).waitFor();
  await press("Remove other.example.test");
  await item("other.example.test", region("Policy")).waitFor({ state: "detached" });
  const others = ["other.example.test", "example.test", "deep.er.example.test"].map(
    (host) => `https://${host}`,
  );
  assert.deepEqual(await outcomes(sandbox, url, ...others), [REFUSED, REFUSED, SERVED, SERVED]);

  await user.field("URL").fill(url);
  await press("Check");
  await region("Check a URL").getByText("not allowed", { exact: true }).waitFor();
  await assertAccessible(user.page);
  await user.screenshot("network");
  await press("Remove api.example.test/v1/orders");
  await region("Check a URL").getByText("allowed", { exact: true }).waitFor();
  await press("Change the default");
  await submit("Save", { "Traffic that no rule covers": "Hold it and ask me" });
  await region("Policy").getByText("is held while you are asked").waitFor();
  const policy = await policyOf(sandbox);
  assert.deepEqual([policy.default, policy.deny ?? []], ["ask", []]);

  await press("Learned policy");
  await user.dialog.getByText("deep.er.example.test").waitFor();
  assert.doesNotMatch(await user.dialog.textContent(), /other\.example\.test/);
});

browserTest("only what the gateway would do now is shown", async (user) => {
  const { press, button, page } = user;
  const blocked = (host) => user.item(host, user.region("Blocked"));
  const sandbox = await create({ policy: { deny: ["other.example.test"] } });
  const urls = ["evil.test", "other.example.test", "api.example.test"].map((host) => `https://${host}`);
  assert.deepEqual(await outcomes(sandbox, ...urls), [REFUSED, REFUSED, REFUSED]);
  await user.visit(`${sandbox}/network`);
  for (const host of ["evil.test", "other.example.test"]) {
    await blocked(host).getByText("No allow rule would help").waitFor();
    assert.equal(await button("Allow", blocked(host)).count(), 0);
  }
  await blocked("evil.test").getByText("ceiling").waitFor();

  await press("Allow", blocked("api.example.test"));
  await blocked("api.example.test").getByText("No longer applies").waitFor();
  await assertAccessible(page);
  const [rule] = (await policyOf(sandbox)).allow;
  await api("POST", `${sandbox}/policy:revoke`, { rules: [rule], exact: true });
  await button("Allow", blocked("api.example.test")).waitFor();
  assert.equal(await page.getByText("No longer applies").count(), 0);

  await press("Remove other.example.test");
  await button("Allow", blocked("other.example.test")).waitFor();
});

browserTest(
  "more than 20 blocked hosts can be reached and dismissed, and new ones move no button",
  async (user) => {
    const { page, press, item, button } = user;
    const sandbox = await create({ name: "crawler" });
    const tryHosts = (numbers) => shell(sandbox, `curl -s 'http://host${numbers}.example.test'`);
    await tryHosts("01");
    await user.visit("/blocked");
    const first = button("Allow", item("host01."));
    const place = await first.boundingBox();
    await tryHosts("[02-25]");
    await button("Show 24 new").waitFor();
    assert.deepEqual(await first.boundingBox(), place, "a guest moved the button");
    assert.equal(await item("host01.").getByRole("link").textContent(), "crawler");

    const second = button("Allow").nth(1);
    const secondPlace = await second.boundingBox();
    await shell(sandbox, `curl -s http://host01.example.test/${"long/".repeat(50)}`);
    await item("host01.").getByText("2 times").waitFor();
    assert.deepEqual(await second.boundingBox(), secondPlace, "a guest changed a row's height");

    await press("Show 24 new");
    await item("host25.").waitFor();
    const hosts = () => page.locator("main li code").allTextContents();
    const firstPage = await hosts();
    await press("Next page");
    await page.getByText("21–25 of 25").waitFor();
    assert.equal(new Set([...firstPage, ...(await hosts())]).size, 25);
    await assertAccessible(page);

    await button("Dismiss").last().click();
    await page.reload();
    await page.getByText("21–24 of 24").waitFor();
    await press("Dismiss all");
    await page.getByText("Nothing is blocked.").waitFor();
    await tryHosts("07");
    await item("host07.").waitFor();
    assert.equal(await button("Show 1 new").count(), 0);
    await user.field("Show").selectOption({ label: "Dismissed (24)" });
    await user.field("Search hosts").fill("host19");
    await press("Restore", item("host19."));
    await user.field("Show").selectOption({ label: "Open (2)" });
    await button("Allow", item("host19.")).waitFor();
  },
);

browserTest("a request to port 8080 gets one offer, which works", async (user) => {
  const sandbox = await create();
  const fetchPage = () => shell(sandbox, "curl -s http://api.example.test:8080/on-8080");
  assert.doesNotMatch(await fetchPage(), /served by/);
  await user.visit(sandbox);
  const rows = user.item("api.example.test", user.region("Blocked"));
  await rows.getByText(/Allow opens .*8080/).waitFor();
  assert.equal(await rows.count(), 1);
  assert.equal(await rows.getByRole("combobox").count(), 0);
  await assertAccessible(user.page);
  await user.press("Allow", rows);
  await rows.getByText("No longer applies").waitFor();
  assert.match(await fetchPage(), /served by/);
});

browserTest("Allow adds the narrowest rule for a POST, and says what it opens", async (user) => {
  const sandbox = await create({ policy: { allow: ["GET api.example.test"] } });
  const [order, admin] = ["v1/orders", "admin"].map((path) => `https://api.example.test/${path}`);
  assert.deepEqual(await outcomes(sandbox, `-X POST ${order}`), [REFUSED]);
  await user.visit(`${sandbox}/network`);
  const row = user.item("POST api.example.test/v1/orders", user.region("Blocked"));
  await row.getByText(/Allow opens POST to \/v1\/orders/).waitFor();
  await assertAccessible(user.page);
  await user.press("Allow", row);
  await row.getByText("No longer applies").waitFor();
  assert.deepEqual(await outcomes(sandbox, `-X POST ${order}`, `-X DELETE ${order}`, `-X POST ${admin}`), [
    SERVED,
    REFUSED,
    REFUSED,
  ]);

  const wider = user.item("DELETE api.example.test/v1/orders", user.region("Blocked"));
  await user.field("Rule to add", wider).selectOption("api.example.test");
  await user.field("How long Allow lasts").selectOption({ label: "For 1 hour" });
  await user.press("Allow", wider);
  await user
    .item("POST api.example.test/admin", user.region("Blocked"))
    .getByText("No longer applies")
    .waitFor();
  const { host, until } = (await policyOf(sandbox)).allow.at(-1);
  assert.deepEqual([host, Math.round((Date.parse(until) - Date.now()) / 3.6e6)], ["api.example.test", 1]);
});
