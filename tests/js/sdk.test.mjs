// The unmodified `e2b` package against real VMs. tests/third_party/test_e2b_js.py runs it.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

const { SDK_PACKAGE } = process.env;
const { CommandExitError, FileNotFoundError, FilesystemEventType, Sandbox, TimeoutError, Volume } =
  await import(SDK_PACKAGE);
const isOld = SDK_PACKAGE === "e2b-old";

// Without these the SDK would call E2B's cloud.
for (const name of ["E2B_API_URL", "E2B_SANDBOX_URL"])
  assert.match(process.env[name], /^http:\/\/127\.0\.0\.1:/);

const waitTimeout = 120_000 * Number(process.env.AIRLOCK_TEST_SLOWDOWN ?? 1);
const longTimeouts = { requestTimeoutMs: waitTimeout };
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

function sandboxTest(name, body) {
  test(name, { timeout: 2 * waitTimeout }, async (context) => {
    const sandbox = await Sandbox.create({ timeoutMs: 3_600_000, requestTimeoutMs: waitTimeout });
    context.after(() => sandbox.kill());
    await body(sandbox, context.signal);
  });
}

async function until(condition, signal) {
  while (!(await condition())) await sleep(50, undefined, { signal });
}

sandboxTest("a command returns its output and exit code", async ({ commands }) => {
  assert.equal((await commands.run("echo $A", { envs: { A: "é" } })).stdout, "é\n");
  const failure = await commands.run("echo err >&2; exit 3").catch((error) => error);
  assert.ok(failure instanceof CommandExitError);
  assert.deepEqual([failure.exitCode, failure.stderr, failure.message], [3, "err\n", "exit status 3"]);
  await assert.rejects(commands.run("sleep infinity", { timeoutMs: 1000 }), TimeoutError);
});

sandboxTest("a background command can be left and rejoined", async ({ commands }) => {
  const first = await commands.run("cat", { background: true, stdin: true });
  await first.disconnect();
  const second = await commands.connect(first.pid);
  await commands.sendStdin(first.pid, "hello");
  await commands.closeStdin(first.pid);
  assert.equal((await second.wait()).stdout, "hello");
});

sandboxTest("a background command is listed until it is killed", async ({ commands }) => {
  const command = await commands.run("sleep infinity", { background: true, timeoutMs: 0 });
  const pids = async () => (await commands.list()).map((each) => each.pid);
  assert.deepEqual(await pids(), [command.pid]);
  assert.equal(await command.kill(), true);
  await assert.rejects(command.wait(), CommandExitError);
  assert.deepEqual([await pids(), await commands.kill(command.pid)], [[], false]);
});

sandboxTest("a terminal takes input and is resized", async ({ pty }, signal) => {
  let screen = "";
  const terminal = await pty.create({
    cols: 80,
    rows: 24,
    onData: (data) => void (screen += Buffer.from(data)),
  });
  await pty.sendInput(terminal.pid, Buffer.from("stty size\n"));
  await until(() => screen.includes("24 80"), signal);
  await pty.resize(terminal.pid, { cols: 132, rows: 50 });
  await pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
  assert.equal((await terminal.wait()).exitCode, 0);
  assert.match(screen, /50 132/);
});

sandboxTest("a file of 200 MB goes up and down unchanged", async ({ files }) => {
  const content = randomBytes(200_000_000);
  await files.write("big", new Blob([content]), { requestTimeoutMs: waitTimeout });
  assert.equal(
    sha256(await files.read("big", { format: "bytes", requestTimeoutMs: waitTimeout })),
    sha256(content),
  );
});

sandboxTest("files keep their odd names", async ({ files }) => {
  const names = ["a b+c", 'say "hi"', "back\\slash", "é😀"];
  await files.write(names.map((name) => ({ path: `dir/${name}`, data: name })));
  for (const name of names) assert.equal(await files.read(`dir/${name}`), name);
  assert.equal((await files.list("dir")).length, names.length);
  assert.equal(await files.exists("missing"), false);
  await assert.rejects(files.read("missing"), FileNotFoundError);
});

sandboxTest("a watch streams changes", async ({ files }, signal) => {
  const events = [];
  const watch = await files.watchDir("/home/user", (event) => void events.push(event), { recursive: true });
  await files.write("dir/new", "x");
  await until(() => events.some((event) => event.name === "dir/new"), signal);
  assert.deepEqual([events[0].type, events[0].name], [FilesystemEventType.CREATE, "dir"]);
  await watch.stop();
});

sandboxTest("signed URLs take a file up and down", async (sandbox) => {
  const body = new FormData();
  body.append("file", new Blob(["signed"]), "a b");
  assert.equal((await fetch(await sandbox.uploadUrl("a b"), { method: "POST", body })).status, 200);
  const download = async (seconds) =>
    fetch(await sandbox.downloadUrl("a b", { useSignatureExpiration: seconds }));
  assert.equal(await (await download(3600)).text(), "signed");
  assert.equal((await download(-10)).status, 401);
});

sandboxTest("metrics describe the guest", async (sandbox, signal) => {
  await until(async () => (await sandbox.getMetrics(longTimeouts)).length > 0, signal);
  const [[sample], info] = [await sandbox.getMetrics(longTimeouts), await sandbox.getInfo(longTimeouts)];
  assert.equal(sample.cpuCount, info.cpuCount);
  assert.ok(
    0 < sample.memUsed && sample.memUsed < sample.memTotal && sample.memTotal <= info.memoryMB * 2 ** 20,
  );
  assert.ok(0 < sample.diskUsed && sample.diskUsed < sample.diskTotal);
  assert.ok(Math.abs(sample.timestamp - Date.now()) < 2 * waitTimeout);
});

sandboxTest("a list is filtered by metadata, and comes in pages", async () => {
  const metadata = { "k y": "a&b=c" };
  const [first, second] = [
    await Sandbox.create({ metadata, timeoutMs: 3_600_000, ...longTimeouts }),
    await Sandbox.create({ metadata, timeoutMs: 3_600_000, ...longTimeouts }),
  ];
  try {
    const paginator = Sandbox.list({ query: { metadata }, limit: 1, ...longTimeouts });
    const pages = [];
    while (paginator.hasNext)
      pages.push((await paginator.nextItems()).map((each) => [each.sandboxId, each.metadata]));
    assert.deepEqual(pages, [[[second.sandboxId, metadata]], [[first.sandboxId, metadata]]]);
  } finally {
    await Promise.all([first.kill(), second.kill()]);
  }
});

sandboxTest("a sandbox ends at its timeout", async (sandbox, signal) => {
  assert.ok(await (await Sandbox.connect(sandbox.sandboxId)).isRunning());
  await sandbox.setTimeout(1000);
  await until(async () => !(await sandbox.isRunning()), signal);
  await until(async () => (await Sandbox.list().nextItems()).length === 0, signal);
});

sandboxTest("a kill ends the sandbox and its commands", async (sandbox) => {
  const command = await sandbox.commands.run("sleep infinity", { background: true });
  // The old version does not ask why its stream was cut.
  const ended = assert.rejects(command.wait(), isOld ? /terminated/ : /killed/);
  assert.equal(await Sandbox.kill(sandbox.sandboxId), true);
  await ended;
  assert.equal(await sandbox.isRunning(), false);
  assert.equal(await Sandbox.kill(sandbox.sandboxId), false);
});

sandboxTest("a paused sandbox comes back with its memory", async (sandbox) => {
  await sandbox.files.write("/dev/shm/note", "kept");
  assert.deepEqual([await sandbox.pause(longTimeouts), await sandbox.pause()], [true, false]);
  assert.deepEqual([(await sandbox.getInfo()).state, await sandbox.isRunning()], ["paused", false]);
  await sandbox.connect(longTimeouts);
  assert.equal(await sandbox.files.read("/dev/shm/note"), "kept");
});

sandboxTest("a snapshot gives a sandbox with the same memory", async (sandbox) => {
  await sandbox.files.write("/dev/shm/note", "kept");
  const { snapshotId } = await sandbox.createSnapshot({ name: "from-js", ...longTimeouts });
  const listed = await sandbox.listSnapshots().nextItems();
  assert.deepEqual(
    listed.map((each) => each.snapshotId),
    [snapshotId],
  );
  const copy = await Sandbox.create(snapshotId, longTimeouts);
  assert.equal(await copy.files.read("/dev/shm/note"), "kept");
  await copy.kill();
  assert.deepEqual(
    [await Sandbox.deleteSnapshot(snapshotId), await Sandbox.deleteSnapshot(snapshotId)],
    [true, false],
  );
});

// The old version has no fork.
if (!isOld) {
  sandboxTest("a fork gives sandboxes with the same memory", async (sandbox) => {
    await sandbox.files.write("/dev/shm/note", "kept");
    const copies = await sandbox.fork({ count: 2, ...longTimeouts });
    assert.deepEqual(await Promise.all(copies.map((copy) => copy.files.read("/dev/shm/note"))), [
      "kept",
      "kept",
    ]);
    await Promise.all(copies.map((copy) => copy.kill()));
  });
}

test(
  "a lifecycle pauses at the timeout and resumes on use",
  { timeout: 2 * waitTimeout },
  async (context) => {
    const lifecycle = { onTimeout: "pause", autoResume: true };
    const sandbox = await Sandbox.create({ lifecycle, timeoutMs: 1000, ...longTimeouts });
    context.after(() => sandbox.kill());
    await until(async () => (await sandbox.getInfo()).state === "paused", context.signal);
    assert.equal((await sandbox.commands.run("echo awake", longTimeouts)).stdout, "awake\n");
  },
);

if (!isOld) {
  test("a volume is filled, mounted and destroyed", { timeout: 2 * waitTimeout }, async () => {
    assert.match(process.env.E2B_VOLUME_API_URL, /^http:\/\/127\.0\.0\.1:/);
    const volume = await Volume.create("from-js");
    await volume.makeDir("/a/b", { force: true, ...longTimeouts });
    const content = randomBytes(1 << 20);
    const written = await volume.writeFile("/a/é", new Blob([content]), { mode: 0o644, uid: 7 });
    assert.deepEqual([written.size, written.mode, written.uid], [content.length, 0o644, 7]);
    const volumeMounts = { "/mnt/data": volume };
    const sandbox = await Sandbox.create({ volumeMounts, ...longTimeouts });
    const { stdout } = await sandbox.commands.run("cd /mnt/data/a && echo back >b/file && sha256sum <é");
    assert.equal(stdout, `${sha256(content)}  -\n`);
    await assert.rejects(Volume.destroy(volume.volumeId), /is mounted/);
    await sandbox.kill();
    const again = await Volume.connect(volume.volumeId);
    assert.equal(await again.readFile("/a/b/file"), "back\n");
    assert.equal((await again.updateMetadata("/a/b", { mode: 0o700 })).mode, 0o700);
    await again.remove("/a/b");
    assert.deepEqual([await again.exists("/a/b"), (await again.list("/a")).length], [false, 1]);
    assert.equal(await Volume.destroy(volume.volumeId), true);
  });
}
