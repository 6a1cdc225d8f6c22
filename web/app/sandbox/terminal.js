// A terminal in a sandbox. Its command is detached, so it outlives the page, and the user can come back to it.
// It starts only when the user asks, because starting it wakes the sandbox.
/** @import { Process, Sandbox } from "../types.js" */
import { isReadOnly } from "../api/caller.js";
import { change, getAll, messageOf } from "../api/client.js";
import { bytesOf, Session } from "../api/session.js";
import { button } from "../ui/button.js";
import { html, redraw } from "../ui/html.js";
import { card } from "../ui/parts.js";
import { View } from "../ui/view.js";
import { hasEnded } from "./actions.js";
import { TerminalDisplay } from "./terminal_display.js";

const SHELL = ["sh", "-c", "command -v bash >/dev/null && exec bash -l; exec sh -l"];
const MAX_OFFERED = 8;
const REDRAW_DELAY_MS = 100;

/**
 * A script that `sh -c` runs is named by the word after it.
 * @param {Process} process
 */
function nameOfProcess({ command, pid }) {
  const isScript = command[0] === "sh" && command[1]?.startsWith("-");
  return `${(isScript ? (command[3] ?? "the shell") : command[0]).slice(0, 30)} (${pid})`;
}

/** @typedef {{sandbox: Sandbox, isVisible: boolean}} Props */

/** @extends {View<Props>} */
export class Shell extends View {
  #path = `/sandboxes/${this.props.sandbox.id}/processes`;
  /** @type {{current: HTMLElement | null}} */
  #screen = { current: null };
  /** @type {{current: HTMLElement | null}} */
  #status = { current: null };
  #display = new TerminalDisplay({
    input: (bytes) => this.#sendInput(bytes),
    resized: () => this.#sendSize(),
    leave: () => this.#status.current?.focus(),
  });
  /** @type {Session | undefined} */
  #session;
  /** @type {Process[] | undefined} The terminals that run already. */
  #running;
  #message = "";
  #refusal = "";
  #wasRunning = this.#isRunning;

  get #isRunning() {
    return this.props.sandbox.state === "running";
  }

  componentDidUpdate() {
    if (this.#isRunning && !this.#wasRunning) {
      this.#refusal = "";
      this.#sendSize();
      redraw();
    }
    this.#wasRunning = this.#isRunning;
    // Listing the processes would wake a sandbox that is not running.
    if (this.#isRunning && this.props.isVisible && !this.#running && !isReadOnly()) void this.#findRunning();
  }

  componentWillUnmount() {
    super.componentWillUnmount();
    this.#session?.close({ hangUp: false });
    this.#display.dispose();
  }

  async #findRunning() {
    this.#running = [];
    /** @type {Process[]} */
    const processes = await getAll(this.#path).catch(() => []);
    this.#running = processes.filter((each) => each.detached && each.terminal && each.state === "running");
    redraw();
  }

  /** @param {Uint8Array} bytes The server wakes a sandbox that is set to wake on use, and refuses otherwise. */
  #sendInput(bytes) {
    if (this.#refusal && this.#isRunning) {
      this.#refusal = "";
      redraw();
    }
    this.#session?.sendInput(bytes);
  }

  /** A change of the window's size must not wake the sandbox. */
  #sendSize(size = this.#display.size) {
    if (this.#isRunning) this.#session?.send({ type: "resize", ...size });
  }

  // A program redraws its screen when the size changes.
  #askForRedraw() {
    const { cols, rows } = this.#display.size;
    this.#sendSize({ cols: Math.max(cols - 1, 1), rows });
    setTimeout(() => this.#sendSize(), REDRAW_DELAY_MS);
  }

  /** @param {string} message */
  #say(message) {
    this.#message = message;
    redraw();
  }

  /** @param {string} message */
  #end(message) {
    this.#session = this.#running = undefined;
    this.#refusal = "";
    this.#say(message);
  }

  /** @param {Process} [existing] Without one, a new shell starts. The session holds what is typed meanwhile. */
  async #attach(existing) {
    if (!this.#screen.current) return;
    this.#display.open(this.#screen.current);
    this.#display.reset();
    const session = (this.#session = new Session());
    this.#say("Connecting…");
    try {
      const command = { command: SHELL, env: { TERM: "xterm-256color" }, pty: this.#display.size };
      const process = existing ?? (await change("POST", this.#path, command));
      const oldBytes = process.output_bytes ?? 0;
      await session.attach(`${this.#path}/${process.process_id}`, {
        connected: () => {
          this.#say("");
          if (oldBytes > 0) this.#askForRedraw();
        },
        reconnecting: () => this.#say("The connection was lost. Reconnecting…"),
        refused: (reason) => {
          this.#refusal = reason;
          redraw();
        },
        output: (_, text, offset) => this.#display.draw(bytesOf(text), offset < oldBytes),
        gap: () => this.#display.writeNotice("some output is missing here"),
        end: ({ exitCode, message }) =>
          this.#end(exitCode === undefined ? message : `The shell ended with status ${exitCode}.`),
      });
    } catch (error) {
      this.#end(`The terminal did not open: ${messageOf(error)}`);
    }
  }

  #statusText() {
    const { state } = this.props.sandbox;
    const isAsleep = state === "paused" || state === "suspended";
    if (this.#refusal && isAsleep)
      return `Your keys were not sent: the sandbox is ${state}, and does not wake on use. Press Wake.`;
    if (this.#refusal) return `Your keys were not sent: ${this.#refusal}`;
    if (this.#message) return this.#message;
    if (!this.#isRunning) return `The sandbox is ${state}.`;
    return this.#session ? "Connected. Ctrl+. moves the focus out of the terminal." : "Not connected.";
  }

  render() {
    const disabled = hasEnded(this.props.sandbox) && "The sandbox has ended.";
    const choices = html`
      <div class="choices">
        ${button("Open a terminal", () => this.#attach(), { kind: "primary", disabled })}
        ${this.#running?.slice(-MAX_OFFERED).map((each) => button(`Attach to ${nameOfProcess(each)}`, () => this.#attach(each)))}
      </div>`;
    const content = html`
      <div class="console">
        <div class="screen" ref=${this.#screen} />
        ${!this.#session && choices}
      </div>
      <p class="console-status" role="status" tabindex="-1" ref=${this.#status} data-refused=${Boolean(this.#refusal)}>
        ${this.#statusText()}
      </p>`;
    return card("Terminal", content);
  }
}
