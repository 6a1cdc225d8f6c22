// What a test does beside the browser: calls to the native API, and orders to the Python test that runs it.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

export const TIMEOUT_MS = 1000 * process.env.WAIT_TIMEOUT;

/** Returns the condition's first true value. */
export async function until(condition, what) {
  for (const deadline = Date.now() + TIMEOUT_MS; ; await sleep(100)) {
    const value = await condition();
    if (value) return value;
    assert.ok(Date.now() < deadline, `gave up waiting until ${what}`);
  }
}

export function apiClient({ url = process.env.AIRLOCK_URL, key = process.env.AIRLOCK_API_KEY } = {}) {
  async function api(method, path, body) {
    // A connection is not reused, since some tests restart the server.
    const headers = { Authorization: `Bearer ${key}`, Connection: "close" };
    const response = await fetch(`${url}/v1${path}`, { method, headers, body: JSON.stringify(body) });
    assert.ok(response.ok, `${method} ${path}: ${await response.clone().text()}`);
    return response.json();
  }

  /** Runs an operation to its end, and returns the path of its sandbox. */
  async function operate(method, path, body) {
    const accepted = await api(method, path, body);
    const ended = async () => {
      const operation = accepted.operation ?? (await api("GET", `/operations/${accepted.operation_id}`));
      return operation.state !== "running" && operation;
    };
    const { state, progress_message } = await until(ended, `${method} ${path} has ended`);
    assert.equal(state, "succeeded", progress_message);
    return `/sandboxes/${accepted.sandbox_id}`;
  }

  const list = async (path) => (await api("GET", path)).data;
  return {
    api,
    operate,
    list,
    create: (fields = {}) => operate("POST", "/sandboxes", fields),
    shell: async (sandbox, script) =>
      (await api("POST", `${sandbox}:run`, { command: ["bash", "-c", script] })).stdout,
    async build(name, fields) {
      const { id } = await api("POST", `/templates/${name}/builds`, { template: "base", ...fields });
      await until(
        async () => ["ready", "error"].includes((await api("GET", `/builds/${id}`)).state),
        "the build has ended",
      );
      return id;
    },
    async deleteSandboxes() {
      for (const { id } of await list("/sandboxes?limit=1000")) await operate("DELETE", `/sandboxes/${id}`);
    },
  };
}

export const { api, operate, list, create, shell, build, deleteSandboxes } = apiClient();

/** Calls one of the functions that the Python test has passed to `run_js_tests` as `hooks`. */
export async function hook(name, ...values) {
  const response = await fetch(`${process.env.HOOKS_URL}/${name}`, {
    method: "POST",
    body: JSON.stringify(values),
  });
  assert.ok(response.ok, await response.clone().text());
  return response.json();
}
