import { ApiError, change, request, sleep, untilAnswered } from "./client.js";

const POLL_INTERVAL_MS = 500;

/**
 * Calls a route that starts an operation. Returns the sandbox's id once the operation has succeeded.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<string>}
 */
export async function runOperation(method, path, body) {
  const accepted = await change(method, path, body);
  let operation = accepted.operation;
  while (!operation || operation.state === "running") {
    await sleep(POLL_INTERVAL_MS);
    operation = await untilAnswered(() =>
      request("GET", `/operations/${accepted.operation_id}`).catch(ignoreOverload),
    );
  }
  if (operation.state !== "succeeded") throw new Error(operation.progress_message);
  return accepted.sandbox_id;
}

/**
 * The operation goes on while the server refuses to describe it.
 * @param {unknown} error
 */
function ignoreOverload(error) {
  if (!(error instanceof ApiError && [429, 503].includes(error.status))) throw error;
}
