import assert from "node:assert/strict";
import { after } from "node:test";
import { assertAccessible } from "./support/accessibility.mjs";
import { api, create, deleteSandboxes, list, operate } from "./support/api.mjs";
import { browserTest, DESKTOP, holdRequests } from "./support/browser.mjs";

const sandbox = await create({ name: "agent", auto_lifecycle: { wake: { on: ["access"] } } });
after(deleteSandboxes);

browserTest(
  "the terminal follows the window, takes Ctrl-C, and keeps running when it is left",
  async (user) => {
    const { page, enter, onScreen, press, follow } = user;
    await user.visit(sandbox);
    await user.openTerminal();
    await enter("clear; wide=$(tput cols); echo é$((6 * 7))");
    await onScreen("é42");
    await enter("echo asleep$((1 + 1)); sleep 1000");
    await onScreen("asleep2");
    await page.keyboard.press("Control+C");
    await enter('until (($(tput cols) < wide)); do sleep 0.1; done; echo narrow"er"');
    await page.setViewportSize({ ...DESKTOP, width: 1200 });
    await onScreen("narrower");
    await page.setViewportSize(DESKTOP);
    await enter("exit 3");
    await page.getByText("The shell ended with status 3.").waitFor();

    // The shell starts only after these keys are typed.
    const release = await holdRequests(page, (sent) => sent.url().endsWith("/processes"));
    await press("Open a terminal");
    await page.keyboard.type("kept=$((7 * 9)); echo ear$((1))ly\n");
    release();
    await onScreen("ear1ly");
    await enter(String.raw`printf '\033[6n'; read -sdR; echo writ"ten"`);
    await onScreen("written");
    await follow("Snapshots");
    await page.goBack();
    await page.getByRole("button", { name: "Attach to the shell" }).click();
    await onScreen("written");
    // An answer to the old query would spoil this line.
    await enter("echo still$kept");
    await onScreen("still63");

    await follow("Logs");
    await follow("Overview");
    await enter("echo again$kept");
    await onScreen("again63");
  },
);

browserTest("a snapshot leaves the page, and the terminal's command, as they are", async (user) => {
  await user.visit(sandbox);
  await user.openTerminal();
  await user.enter('echo be"gun"; read word; echo "got $word"');
  await user.onScreen("begun");
  await user.press("Snapshot");
  await user.submit("Take the snapshot", { Name: "midway" });
  await user.notice("Took the snapshot");
  assert.equal(user.place(), sandbox);
  await user.enter("this");
  await user.onScreen("got this");
  const [snapshot, ...others] = await list("/snapshots");
  assert.deepEqual([snapshot.memory, others], [true, []]);
  await assertAccessible(user.page);
  await api("DELETE", `/snapshots/${snapshot.id}`);
});

browserTest("typing wakes a paused sandbox that wakes on use, and no key is lost", async (user) => {
  await user.visit(sandbox);
  await user.openTerminal();
  await user.press("Pause");
  await user.inState("paused");
  await user.enter("echo awake$((2 + 3))");
  await user.onScreen("awake5");
  await user.inState("running");
});

browserTest(
  "typing into a paused sandbox that does not wake on use says why nothing happens",
  async (user) => {
    const sleeper = await create({ auto_lifecycle: {} });
    await user.visit(sleeper);
    await user.openTerminal();
    await operate("POST", `${sleeper}:pause`);
    await user.enter("echo lost");
    const refusal = user.region("Terminal").getByText("the sandbox is paused, and does not wake on use");
    await refusal.waitFor();
    await assertAccessible(user.page);
    await user.press("Wake");
    await refusal.waitFor({ state: "detached" });
    await user.inState("running");
    await user.enter("echo awake$((3 + 4))");
    await user.onScreen("awake7");
  },
);
