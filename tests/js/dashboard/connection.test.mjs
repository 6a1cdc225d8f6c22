// What the dashboard says when the network or the server fails.
import assert from "node:assert/strict";
import { after } from "node:test";
import { assertAccessible, assertInSight } from "./support/accessibility.mjs";
import { api, create, deleteSandboxes, hook, list, shell, until } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

const sandbox = await create({ name: "agent" });
after(deleteSandboxes);

browserTest("an action whose answer is lost is done once, and reported as it went", async (user) => {
  const { page } = user;
  await user.visit(sandbox);
  await user.inState("running");
  // The server does the work each time. The first answer is cut off, and the second is a proxy's error page.
  const losses = [(route) => route.abort(), (route) => route.fulfill({ status: 502, body: "Bad Gateway" })];
  await page.route("**/snapshots", async (route) => {
    const response = await route.fetch({ timeout: 0 });
    await (losses.length > 0 ? losses.shift()(route) : route.fulfill({ response }));
  });
  await user.press("Snapshot");
  await user.submit("Take the snapshot");
  await user.notice("Took the snapshot");
  assert.deepEqual([losses.length, await page.getByRole("alert").count()], [0, 0]);
  const [snapshot, ...others] = await list("/snapshots");
  assert.deepEqual(others, []);
  await api("DELETE", `/snapshots/${snapshot.id}`);

  await page.context().setOffline(true);
  await user.press("Pause");
  await page.getByText("The server does not answer.").waitFor();
  await page.context().setOffline(false);
  await user.notice("Paused agent.");
  await user.press("Wake");
  await user.inState("running");
});

browserTest("a server that hangs marks the data as stale, and the mark moves no button", async (user) => {
  const status = user.page.getByRole("banner").getByRole("status");
  await user.visit(sandbox);
  await user.inState("running");
  const place = await user.button("Delete").boundingBox();
  await hook("signal", "SIGSTOP");
  try {
    await status.getByText("Stale").waitFor();
    await assertInSight(status);
    assert.deepEqual(await user.button("Delete").boundingBox(), place);
    await assertAccessible(user.page);
    await user.screenshot("stale");
  } finally {
    await hook("signal", "SIGCONT");
  }
  await status.getByText("Live").waitFor();
});

browserTest("egress sequence numbers only grow across kill -9, and the open page goes on", async (user) => {
  const tryHost = (name) => shell(sandbox, `curl -s http://${name}.example.test`);
  const numbersOf = async (name) => {
    await user.row(`GET ${name}.example.test`).waitFor();
    return (await user.row(`${name}.example.test`).locator("[data-title=Number]").allTextContents()).map(
      Number,
    );
  };
  await user.visit(`${sandbox}/traffic`);
  await tryHost("first");
  const first = await numbersOf("first");
  // These records are seen by a client, but are too recent to have been stored.
  await tryHost("second");
  const seen = await until(async () => {
    const log = await list(`${sandbox}/egress`);
    return log.some(({ host, method }) => method && host.startsWith("second")) && log.at(-1).sequence;
  }, "the request is logged");
  await hook("kill_and_restart");
  await until(async () => (await tryHost("third")) !== "", "the gateway answers again");
  assert.ok(Math.min(...(await numbersOf("third"))) > Math.max(seen, ...first));
  await assertAccessible(user.page);
});
