// The files of a real sandbox and of a real volume.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after } from "node:test";
import { create, deleteSandboxes, shell } from "./support/api.mjs";
import { browserTest } from "./support/browser.mjs";

const sandbox = await create({ name: "agent", auto_lifecycle: { wake: { on: ["access"] } } });
after(deleteSandboxes);

async function upload({ page, press }, name, buffer) {
  const choosing = page.waitForEvent("filechooser");
  await press("Upload");
  await (await choosing).setFiles({ name, mimeType: "application/octet-stream", buffer });
}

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
