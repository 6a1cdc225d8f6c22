// The files, ports, processes, logs, load and family of a real sandbox, and the form that starts one.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after } from "node:test";
import { api, create, deleteSandboxes, list, operate, shell, until } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

const sandbox = await create({ name: "agent", auto_lifecycle: { wake: { on: ["access"] } } });
after(deleteSandboxes);

async function upload({ page, press }, name, buffer) {
  const choosing = page.waitForEvent("filechooser");
  await press("Upload");
  await (await choosing).setFiles({ name, mimeType: "application/octet-stream", buffer });
}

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

browserTest("files are browsed, uploaded, viewed, downloaded and deleted", async (user) => {
  const { page, press, row } = user;
  const binary = Buffer.from(Array.from({ length: 200_000 }, (_, index) => index % 251));
  await user.visit(`${sandbox}/files`);
  await press("New directory");
  await user.submit("Create", { Name: "a b&c" });
  await user.follow("a b&c/");
  await page.getByText("The directory is empty.").waitFor();
  await upload(user, "data.bin", binary);
  await row("data.bin").getByText("195 KiB").waitFor();
  await shell(sandbox, "printf 'one\\ntwo\\n' > 'a b&c/note.txt'");
  await page.reload();
  await press("View", row("note.txt"));
  await user.dialog.getByText("two", { exact: true }).waitFor();
  await press("Close", user.dialog);
  await upload(user, "note.txt", Buffer.from("three"));
  await user.dialog.getByText("This replaces note.txt.").waitFor();
  await user.submit("Upload");
  await user.notice("Uploaded note.txt.");
  assert.equal(await shell(sandbox, "cat 'a b&c/note.txt'"), "three");

  const saving = page.waitForEvent("download");
  await press("Download", row("data.bin"));
  assert.deepEqual(await readFile(await (await saving).path()), binary);
  await user.field("Select this page").check();
  await press("Delete", page.getByRole("group", { name: "Selection" }));
  await user.submit("Delete");
  await user.notice("Deleted 2 files.");
  assert.equal(await shell(sandbox, "ls -A 'a b&c'"), "");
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

browserTest("a volume is created, filled, copied and deleted", async (user) => {
  const { press, row, submit } = user;
  await user.visit("/volumes");
  await press("New volume");
  await submit("Create", { Name: "corpus", "Size (MiB)": "128" });
  await user.follow("corpus");
  await upload(user, "text.txt", Buffer.from("kept"));
  await row("text.txt").waitFor();
  await user.follow("Volumes");
  await press("Snapshot", row("corpus"));
  await press("Clone", row("corpus@"));
  await submit("Clone", { Name: "copy" });
  await row("copy").getByText("128 MiB").first().waitFor();
  await user.follow("copy");
  await press("View", row("text.txt"));
  await user.dialog.getByText("kept").waitFor();
  await user.page.goBack();
  await row("corpus@").waitFor();
  await press("Select all");
  await press("Delete");
  await submit("Delete");
  await user.page.getByText("No volumes.").waitFor();
});
