// Requests to the native API. Each path is what follows /v1.
import { apiKey, signOut } from "./caller.js";

// A read may have to wait for a VM to boot.
const READ_TIMEOUT_MS = 120_000;
const CHANGE_TIMEOUT_MS = 30_000;
const RETRY_DELAY_MS = 1000;
const RETRY_PERIOD_MS = 10 * 60_000;
const MAX_PAGE_SIZE = 1000;

/** The server answered with an error. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** No answer of the server's arrived, so the request may or may not have taken effect. */
export class NoAnswer extends Error {}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Adds the parameters that have a value. An array repeats its parameter.
 * @param {string} path
 * @param {Record<string, string | number | string[] | null | undefined>} parameters
 */
export function withQuery(path, parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values ?? ""].flat().flatMap((value) => (value === "" ? [] : `${name}=${encodeURIComponent(value)}`)),
  );
  return pairs.length === 0 ? path : `${path}${path.includes("?") ? "&" : "?"}${pairs.join("&")}`;
}

/**
 * @typedef {object} RequestOptions
 * @property {object | Blob} [body]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {number} [timeoutMs]
 * @property {(response: Response) => Promise<unknown>} [read] By default, as JSON.
 */

/**
 * Sends a request once.
 * @param {string} method
 * @param {string} path
 * @param {RequestOptions} [options]
 * @returns {Promise<any>}
 */
export async function request(method, path, options = {}) {
  const { body, headers, signal, timeoutMs = CHANGE_TIMEOUT_MS, read = (reply) => reply.json() } = options;
  const key = apiKey();
  if (key === null) throw new ApiError(401, "You have signed out.");
  const isBytes = body instanceof Blob;
  /** @returns {never} */
  const noAnswer = () => {
    throw new NoAnswer("The server does not answer.");
  };
  const response = await fetch(`/v1${path}`, {
    method,
    headers: {
      Authorization: `Bearer ${key}`,
      "Content-Type": isBytes ? "application/octet-stream" : "application/json",
      ...headers,
    },
    body: isBytes ? body : body && JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
  }).catch(noAnswer);
  if (response.ok) return read(response).catch(noAnswer);
  const error = await response.json().catch(() => null);
  // A reverse proxy's own error page says nothing about what the server did.
  if (response.status >= 500 && !error?.request_id) noAnswer();
  const message = error?.message ?? `The server answered ${response.status}.`;
  if (response.status === 401 && key === apiKey()) signOut(message);
  throw new ApiError(response.status, message);
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export const get = (path, signal) => request("GET", path, { signal, timeoutMs: READ_TIMEOUT_MS });

/**
 * Gets the items of every page of a list.
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<any[]>}
 */
export async function getAll(path, signal) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(withQuery(path, { limit: MAX_PAGE_SIZE, cursor }), signal);
    items.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

/**
 * Repeats a request until the server answers it.
 * @template T
 * @param {() => Promise<T>} send
 */
export async function untilAnswered(send) {
  for (const deadline = Date.now() + RETRY_PERIOD_MS; Date.now() < deadline; await sleep(RETRY_DELAY_MS)) {
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof NoAnswer)) throw error;
    }
  }
  throw new NoAnswer(
    "The server did not answer for ten minutes. The action may or may not have taken effect.",
  );
}

/**
 * Changes something exactly once. After a lost connection, the same Idempotency-Key gets the first outcome.
 * @param {string} method
 * @param {string} path
 * @param {object | Blob} [body]
 */
export function change(method, path, body) {
  // crypto.randomUUID() is missing on pages that are served without TLS.
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const timeoutMs = body instanceof Blob ? RETRY_PERIOD_MS : CHANGE_TIMEOUT_MS;
  return untilAnswered(() => request(method, path, { body, headers, timeoutMs }));
}
