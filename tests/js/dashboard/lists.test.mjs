// Search, filters, sorting, pages and actions on several items. The node is fake.
import assert from "node:assert/strict";
import { assertInSight } from "./support/accessibility.mjs";
import { api, create, list, operate, until } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

const numbered = (prefix, from, to) =>
  Array.from({ length: Math.abs(to - from) + 1 }, (_, index) => {
    return `${prefix}-${String(from + index * Math.sign(to - from)).padStart(2, "0")}`;
  });

const paths = {};
for (const name of [...numbered("web", 1, 25), ...numbered("job", 1, 5)])
  paths[name] = await create({ name });
for (const name of numbered("job", 1, 3)) await operate("POST", `${paths[name]}:pause`);

async function showsNames(page, names) {
  const shown = () => page.locator("tbody [data-title=Name]").allTextContents();
  const trimmed = async () => (await shown()).map((name) => name.trim());
  await until(async () => String(await trimmed()) === String(names), `the list shows ${names}`);
}

browserTest(
  "search, filter, sort and page are in the URL, so back, forward and reload keep them",
  async (user) => {
    const { page, follow } = user;
    await user.visit("/sandboxes");
    await page.getByText("1–20 of 30 sandboxes").waitFor();
    await follow("Name");
    await follow("paused 3");
    await showsNames(page, numbered("job", 1, 3));
    await follow("all 30");
    await user.field("Search sandboxes").pressSequentially("web-");
    await follow("Name");
    await showsNames(page, numbered("web", 25, 6));
    await page.getByRole("link", { name: "paused 0" }).waitFor();
    await user.press("Next page");
    await showsNames(page, numbered("web", 5, 1));

    await page.reload();
    await page.getByText("21–25 of 25 sandboxes").waitFor();
    assert.equal(await user.field("Search sandboxes").inputValue(), "web-");
    await page.goBack();
    await showsNames(page, numbered("web", 25, 6));
    await page.goForward();
    await showsNames(page, numbered("web", 5, 1));
    await user.press("Previous page");
    await showsNames(page, numbered("web", 25, 6));
    await user.field("Search sandboxes").fill("nothing like it");
    await page.getByText("No sandboxes match.").waitFor();
  },
);

browserTest("a row stays under the pointer while others come and go", async (user) => {
  await user.visit("/sandboxes?q=job&sort=name");
  const box = user.field("Select job-04");
  await box.hover();
  const place = await box.boundingBox();
  const added = await create({ name: "job-00" });
  await showsNames(user.page, [...numbered("job", 1, 5), "job-00"]);
  assert.deepEqual(await box.boundingBox(), place);
  await user.page.mouse.move(0, 0);
  await showsNames(user.page, numbered("job", 0, 5));
  await box.hover();
  const lower = await box.boundingBox();
  await operate("DELETE", added);
  await user.page.getByTitle("No longer on this page").waitFor();
  assert.deepEqual(await box.boundingBox(), lower);
});

browserTest("a list that is fetched whole is searched, filtered, sorted and paged too", async (user) => {
  const { page } = user;
  for (const name of numbered("key", 1, 23)) await api("PUT", `/secrets/${name}`, { value: "x" });
  await api("PUT", "/secrets/bound", { value: "x", hosts: ["api.example.test"] });
  await user.visit("/secrets");
  await user.follow("unbound 23");
  await user.follow("Name");
  await user.press("Next page");
  await page.reload();
  await showsNames(page, numbered("key", 3, 1));
  await user.follow("all 24");
  await user.field("Search secrets").fill("EXAMPLE.test");
  await showsNames(page, ["bound"]);
  await user.press("Rotate");
  await user.submit("Save", { Value: "y" });
  const { version, hosts } = await api("GET", "/secrets/bound");
  assert.deepEqual([version, hosts], [2, ["api.example.test"]]);
});

browserTest("snapshots are searched and sorted, and name their sandboxes", async (user) => {
  for (const name of ["beta", "alpha", "other"])
    await api("POST", `${paths["job-05"]}/snapshots`, { name: `${name}:v1` });
  await user.visit("/snapshots?sort=name");
  await user.field("Search snapshots").fill("a:v1");
  await showsNames(user.page, ["alpha:v1", "beta:v1"]);
  await user.page.getByText("2 snapshots").waitFor();
  await user.follow("job-05", user.row("alpha"));
  await user.inState("running");
});

browserTest(
  "an action reaches every selected sandbox on every page, and names those that failed",
  async (user) => {
    const { page, press } = user;
    const namesIn = async (state) =>
      (await list(`/sandboxes?state=${state}&sort=name`)).map(({ name }) => name);
    await user.visit("/sandboxes?q=job");
    await user.field("Select job-04").check();
    await user.field("Search sandboxes").fill("web");
    await page.getByText("0 selected").waitFor();
    await press("Select all");
    await page.getByText("25 selected").waitFor();
    await operate("DELETE", paths["web-07"]);
    await press("Suspend");
    await page.mouse.wheel(0, 2000);
    await assertInSight(page.getByRole("alert").getByText(/24 succeeded and 1 failed. web-07: /));
    assert.deepEqual(await namesIn("suspended"), numbered("web", 1, 25).toSpliced(6, 1));

    await press("Select all");
    await page.getByText("24 selected").waitFor();
    await press("Delete");
    await user.submit("Cancel");
    assert.equal((await namesIn("suspended")).length, 24);
    await press("Delete");
    await user.submit("Delete");
    await user.notice("Deleted 24 sandboxes.");
    assert.deepEqual(
      (await list("/sandboxes?sort=name")).map(({ name }) => name),
      numbered("job", 1, 5),
    );
  },
);
