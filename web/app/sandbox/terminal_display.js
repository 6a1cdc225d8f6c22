// xterm.js, with limits on what a guest's output can do to the page.
import { bytesOf } from "../api/session.js";
import { FitAddon } from "../vendor/addon-fit.mjs";
import { Terminal } from "../vendor/xterm.mjs";

// A WebSocket has no backpressure, so output is dropped while this many bytes are waiting to be drawn.
const MAX_BACKLOG = 4 << 20;

export class TerminalDisplay {
  #terminal = new Terminal({
    fontFamily: getComputedStyle(document.documentElement).getPropertyValue("--mono"),
    fontSize: 13,
    theme: { background: "#11161d" },
    minimumContrastRatio: 4.5,
    // Links are disabled, because the guest chooses both their text and their target.
    linkHandler: { activate() {} },
  });
  #fit = new FitAddon();
  #resizes = new ResizeObserver(([{ contentRect }]) => contentRect.width > 0 && this.#fit.fit());
  #backlog = 0;
  #dropping = false;
  // How many pieces of old output are being drawn. The terminal's answers to the queries in them are dropped.
  #replaying = 0;

  /** @param {{input(bytes: Uint8Array): void, resized(): void, leave(): void}} listener */
  constructor(listener) {
    this.#terminal.loadAddon(this.#fit);
    this.#terminal.onData((text) => {
      const mayBeAnswer = this.#replaying > 0 && text.startsWith("\x1b");
      if (!mayBeAnswer) listener.input(new TextEncoder().encode(text));
    });
    this.#terminal.onBinary((text) => listener.input(bytesOf(text)));
    this.#terminal.onResize(listener.resized);
    // The terminal takes Tab, so the keyboard needs another way out. No program can receive Ctrl+period.
    this.#terminal.attachCustomKeyEventHandler((event) => {
      const leaves = event.ctrlKey && event.key === ".";
      if (leaves) listener.leave();
      return !leaves;
    });
  }

  get size() {
    return { cols: this.#terminal.cols, rows: this.#terminal.rows };
  }

  /** @param {HTMLElement} parent */
  open(parent) {
    if (!this.#terminal.element) this.#terminal.open(parent);
    this.#resizes.observe(parent);
    this.#fit.fit();
    this.#terminal.focus();
  }

  reset() {
    this.#terminal.reset();
  }

  dispose() {
    this.#resizes.disconnect();
    this.#terminal.dispose();
  }

  /**
   * @param {Uint8Array} bytes
   * @param {boolean} isOld Whether the command wrote them before this terminal attached.
   */
  draw(bytes, isOld) {
    const dropping = this.#backlog > MAX_BACKLOG;
    if (dropping && !this.#dropping) this.writeNotice("output came too fast, and some is left out");
    this.#dropping = dropping;
    if (dropping) return;
    this.#backlog += bytes.length;
    this.#replaying += Number(isOld);
    this.#terminal.write(bytes, () => {
      this.#backlog -= bytes.length;
      this.#replaying -= Number(isOld);
    });
  }

  /** @param {string} text */
  writeNotice(text) {
    this.#terminal.write(`\r\n[${text}]\r\n`);
  }
}
