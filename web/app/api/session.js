// A command in a sandbox, with its input and output on a WebSocket.
import { request, sleep } from "./client.js";

const SIGHUP = 1;
const LOST = "The connection was lost.";
const INPUT_CHUNK_BYTES = 16_384;
const RECONNECT_DELAY_MS = 1000;
const RECONNECT_TRIES = 30;

/** @param {string} text Each character stands for one byte. */
export const bytesOf = (text) => Uint8Array.from(text, (character) => character.charCodeAt(0));

/**
 * @typedef {object} SessionListener
 * @property {(stream: "stdout" | "stderr", text: string, offset: number) => void} output Each character
 *   stands for one byte. `offset` is how many bytes the command had written before.
 * @property {() => void} [connected]
 * @property {() => void} [reconnecting]
 * @property {(message: string) => void} [refused] The server could not deliver some input.
 * @property {() => void} gap Some output is missing.
 * @property {(end: {exitCode?: number, message: string}) => void} end
 */

export class Session {
  /** @type {WebSocket | undefined} */
  #socket;
  #closed = false;
  #offset = 0;
  /** @type {object[]} Frames that wait for the connection, such as the first keys that the user types. */
  #unsent = [];

  /**
   * @param {string} sandbox
   * @param {object} command
   * @param {SessionListener} listener It is not called after close().
   */
  async open(sandbox, command, listener) {
    const body = { ...command, stdin: true };
    const { attach } = await request("POST", `/sandboxes/${sandbox}/commands`, { body });
    this.#connect(attach, listener, () => listener.end({ message: LOST }));
  }

  /**
   * Follows a detached command from its oldest output that is kept, and reconnects if the connection breaks.
   * @param {string} process Its path in the API.
   * @param {SessionListener} listener It is not called after close().
   */
  async attach(process, listener) {
    const { attach } = await request("POST", `${process}:attach`, { body: { offset: this.#offset } });
    this.#connect(attach, listener, async () => {
      listener.reconnecting?.();
      for (let tries = 0; tries < RECONNECT_TRIES; ++tries) {
        await sleep(RECONNECT_DELAY_MS);
        if (this.#closed) return;
        try {
          return await this.attach(process, listener);
        } catch {
          // The server may be restarting.
        }
      }
      listener.end({ message: LOST });
    });
  }

  /**
   * @param {{url: string, token: string}} attach
   * @param {SessionListener} listener
   * @param {() => void} onLost
   */
  #connect(attach, listener, onLost) {
    if (this.#closed) return;
    // Only the path of attach.url is used, because its host is wrong behind a proxy.
    const socket = new WebSocket(location.origin.replace("http", "ws") + new URL(attach.url).pathname);
    /** @type {{exitCode?: number, message: string}} */
    const end = { message: LOST };
    let hasEnded = false;
    socket.onopen = () => {
      this.send({ type: "attach", token: attach.token });
      for (const frame of this.#unsent.splice(0)) this.send(frame);
      listener.connected?.();
    };
    socket.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      if (this.#closed) return;
      this.#offset = frame.offset ?? this.#offset;
      if (frame.type === "stdout" || frame.type === "stderr") {
        const text = atob(frame.data_base64);
        listener.output(frame.type, text, this.#offset);
        this.#offset += text.length;
      }
      if (frame.type === "resync_required") listener.gap();
      if (frame.terminal_modes_base64) listener.output("stdout", atob(frame.terminal_modes_base64), 0);
      if (frame.type === "error" && frame.cause) end.message = frame.message;
      else if (frame.type === "error") listener.refused?.(frame.message);
      if (frame.type !== "process_exited") return;
      hasEnded = true;
      if (frame.status !== "unknown") end.exitCode = frame.exit_code;
    };
    socket.onclose = () => this.#closed || (hasEnded ? listener.end(end) : onLost());
    this.#socket = socket;
  }

  /** @param {{hangUp: boolean}} options Hanging up would wake a paused or suspended sandbox. */
  close({ hangUp }) {
    this.#closed = true;
    if (hangUp) this.send({ type: "signal", signal: SIGHUP, group: true });
    this.#socket?.close();
  }

  /** @param {Uint8Array} bytes */
  sendInput(bytes) {
    for (let start = 0; start < bytes.length; start += INPUT_CHUNK_BYTES) {
      const chunk = String.fromCharCode(...bytes.subarray(start, start + INPUT_CHUNK_BYTES));
      this.send({ type: "input", data_base64: btoa(chunk) });
    }
  }

  /** @param {object} frame */
  send(frame) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(frame));
    else this.#unsent.push(frame);
  }
}
