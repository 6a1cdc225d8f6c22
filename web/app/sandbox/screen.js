// A sandbox's X display. The guest sends only pictures, so none of its code runs on the dashboard's origin.
import { bytesOf, Session } from "../api/session.js";
import { button } from "../ui/button.js";
import { html, redraw } from "../ui/html.js";
import { runAction } from "../ui/notifications.js";
import { card, emptyState } from "../ui/parts.js";
import { View } from "../ui/view.js";

// Prints a line with a PNG, and then another for each line of input. It ends if none is wanted for a minute.
const CAPTURE = `set -o pipefail
  export DISPLAY=\${DISPLAY:-:0}
  while scrot --pointer --compression 1 - | base64 -w 0 || exit; do echo; read -rt 60 || exit 0; done`;
const INTERVAL_MS = 1500;
const MAX_LINE = 32 << 20;
const MAX_SIDE = 8192;
const NO_SCREEN = "This sandbox shows no screen. E2B's desktop SDK starts one, in the template desktop.";

/** @param {string} line */
function decode(line) {
  const png = bytesOf(atob(line));
  const header = new DataView(png.buffer);
  const isPng = header.getUint32(0) === 0x89504e47;
  if (!isPng || Math.max(header.getUint32(16), header.getUint32(20)) > MAX_SIDE) throw new RangeError();
  return createImageBitmap(new Blob([png]));
}

/** @typedef {{id: string, isRunning: boolean}} Props */

/** @extends {View<Props>} */
export class Screen extends View {
  /** @type {{current: HTMLCanvasElement | null}} */
  #canvas = { current: null };
  /** @type {Session | undefined} */
  #session;
  #line = "";
  #message = "";
  #awaitsPicture = false;
  #drawing = false;
  #timer = setInterval(() => this.#askForPicture(), INTERVAL_MS);

  componentWillUnmount() {
    clearInterval(this.#timer);
    this.#end("");
  }

  /** Input would wake a sandbox that is not running. */
  #askForPicture() {
    if (!this.#session || this.#awaitsPicture || !this.props.isRunning || document.hidden) return;
    this.#awaitsPicture = true;
    this.#session.sendInput(bytesOf("\n"));
  }

  /** @param {string} message */
  #end(message) {
    this.#session?.close({ hangUp: this.props.isRunning });
    this.#session = undefined;
    this.#message = message;
    redraw();
  }

  async #open() {
    this.#session = new Session();
    this.#line = this.#message = "";
    this.#awaitsPicture = true;
    const opening = this.#session.open(
      this.props.id,
      { command: ["bash", "-c", CAPTURE] },
      {
        output: (stream, text) => stream === "stdout" && this.#receive(text),
        gap: () => this.#end("A part of the picture was lost."),
        end: ({ exitCode, message }) => {
          if (exitCode === undefined) this.#end(message);
          else this.#end(exitCode === 0 ? "The view stopped while this tab was hidden." : NO_SCREEN);
        },
      },
    );
    await opening.catch((error) => {
      this.#end("");
      throw error;
    });
  }

  /** @param {string} text */
  async #receive(text) {
    this.#line += text;
    if (this.#line.length > MAX_LINE) return this.#end("The screen is too large to show.");
    if (!text.endsWith("\n") || this.#drawing) return;
    const line = this.#line;
    this.#line = "";
    this.#drawing = true;
    try {
      const picture = await decode(line);
      const canvas = this.#canvas.current;
      if (canvas) Object.assign(canvas, { width: picture.width, height: picture.height });
      canvas?.getContext("2d")?.drawImage(picture, 0, 0);
      picture.close();
    } catch {
      this.#end(`The sandbox sent no PNG of at most ${MAX_SIDE} pixels a side.`);
    }
    this.#drawing = this.#awaitsPicture = false;
  }

  render() {
    if (this.#session) {
      const canvas = html`<canvas ref=${this.#canvas} role="img" aria-label="The sandbox's screen" />`;
      return card(
        "Screen",
        canvas,
        button("Hide the screen", () => this.#end("")),
      );
    }
    const show = button("Show the screen", () => runAction("Show the screen", () => this.#open()), {
      disabled: !this.props.isRunning && "The sandbox is not running.",
    });
    return card("Screen", this.#message && emptyState(this.#message), show);
  }
}
