// What runs in a real sandbox: its servers, its load, its screen and its shell.
import assert from "node:assert/strict";
import { after } from "node:test";
import { api, create, deleteSandboxes, list, operate, shell, until } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

const sandbox = await create({ name: "agent", auto_lifecycle: { wake: { on: ["access"] } } });
after(deleteSandboxes);

browserTest("a node shows its sandboxes, and a single host says why it cannot be drained", async (user) => {
  await user.visit("/nodes");
  await user.row("ready").locator("[data-title=Sandboxes]").getByText("1", { exact: true }).waitFor();
  await user.field("Select this page").check();
  await user.press("Drain");
  await user.submit("Drain");
  await user.page.getByRole("alert").getByText("this server is one host").waitFor();
});

browserTest("typing wakes a suspended sandbox, whose shell goes on", async (user) => {
  await user.visit(sandbox);
  await user.openTerminal();
  await user.enter('kept=8; echo "set"$kept');
  await user.onScreen("set8");
  await user.press("Suspend");
  await user.inState("suspended");
  await user.enter("echo awake$kept");
  await user.onScreen("awake8");
});

browserTest("the screen shows the guest's pictures as they change, until it is hidden", async (user) => {
  const { page } = user;
  async function paint(width) {
    const url = await page.evaluate(
      (size) => Object.assign(document.createElement("canvas"), size).toDataURL(),
      { width, height: 20 },
    );
    await shell(
      sandbox,
      `echo ${url.split(",")[1]} | base64 -d > /tmp/next.png; mv /tmp/next.png /tmp/screen.png`,
    );
  }
  const shows = (width) => user.region("Screen").locator(`canvas[width="${width}"]`).waitFor();
  // The template base has no X server, so a script stands in for scrot.
  await shell(sandbox, "echo 'cat /tmp/screen.png' | sudo install /dev/stdin /usr/local/bin/scrot");
  await user.visit(sandbox);
  await paint(40);
  await user.press("Show the screen");
  await shows(40);
  await paint(50);
  await shows(50);
  await user.press("Hide the screen");
  await until(
    async () => (await shell(sandbox, "grep -l '[s]crot --pointer' /proc/*/cmdline")) === "",
    "the capture has ended",
  );
});

browserTest("a server shows among the ports, the processes and the logs, and can be killed", async (user) => {
  const { press, row } = user;
  await api("POST", `${sandbox}/processes`, { command: ["python3", "-m", "http.server", "8123"] });
  await until(() => shell(sandbox, "curl -s localhost:8123"), "the server listens");
  await user.visit(`${sandbox}/ports`);
  await press("Connect", row("8123"));
  await user.dialog.getByText(/curl -H .* http:\/\/8123-/).waitFor();
  await press("Close", user.dialog);
  await user.follow("Processes");
  await row("http.server").getByRole("checkbox").check();
  await press("Kill");
  await user.submit("Kill");
  await user.notice("Killed python3");
  await until(
    async () => (await list(`${sandbox}/ports`)).every(({ port }) => port !== 8123),
    "the port has closed",
  );
  await user.follow("Logs");
  await user.field("Search entries").fill("http.server");
  await row("http.server").first().waitFor();
});

browserTest("plots follow the load and leave a gap for a pause, and looking wakes nothing", async (user) => {
  const { page } = user;
  const readings = () => list(`${sandbox}/usage`);
  await shell(sandbox, "yes >/dev/null 2>&1 &");
  await user.visit("/sandboxes");
  await user
    .row("agent")
    .getByText(/^(9\d|100)%$/)
    .waitFor();
  await shell(sandbox, "kill $(grep -lx yes /proc/*/comm | cut -d/ -f3)");
  await operate("POST", `${sandbox}:pause`);
  const last = Date.parse((await readings()).at(-1).time);
  for (const tab of ["files", "processes", "ports"]) {
    await user.visit(`${sandbox}/${tab}`);
    await page.getByText("The sandbox is paused. This view needs it to run.").waitFor();
  }
  await user.visit(sandbox);
  await until(() => Date.now() > last + 9000, "a reading has been missed");
  assert.equal((await api("GET", sandbox)).state, "paused");
  await user.press("Wake");
  await until(async () => Date.parse((await readings()).at(-1).time) > last + 9000, "there is a new reading");
  await user
    .region("CPU")
    .getByText(/^[1-4]?\d%$/)
    .waitFor();
  const line = page.getByRole("img", { name: "Memory over 5 minutes" }).locator(".line");
  await until(async () => (await line.getAttribute("d")).split("M").length > 2, "the line has two parts");
  for (const part of (await line.getAttribute("d")).split("M").slice(1)) {
    const seconds = part.split("L").map(parseFloat);
    assert.ok(
      seconds.slice(1).every((second, index) => second - seconds[index] < 9),
      part,
    );
  }
});
