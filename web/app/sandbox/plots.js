/** @import { Page, Reading, Sandbox } from "../types.js" */
import { bytes } from "../ui/format.js";
import { html } from "../ui/html.js";
import { card } from "../ui/parts.js";
import { View } from "../ui/view.js";
import { hasEnded } from "./actions.js";

const WINDOW_SECONDS = 300;
const READING_INTERVAL_SECONDS = 5;
// Between one interval and two: a single missed reading is a gap.
const GAP_SECONDS = 1.6 * READING_INTERVAL_SECONDS;

/** @typedef {{name: string, share(reading: Reading): number, text(reading: Reading): string}} Measure */

/** @type {Measure} */
export const CPU = {
  name: "CPU",
  share: (reading) => reading.cpu_percent / 100,
  text: (reading) => `${Math.round(reading.cpu_percent)}%`,
};

/** @type {Measure} */
export const MEMORY = {
  name: "Memory",
  share: (reading) => reading.memory_used_bytes / reading.memory_total_bytes || 0,
  text: (reading) => bytes(reading.memory_used_bytes),
};

/** @type {Measure} */
const DISK = {
  name: "Disk",
  share: (reading) => reading.disk_used_bytes / reading.disk_total_bytes || 0,
  text: (reading) => bytes(reading.disk_used_bytes),
};

/**
 * Plots from 0 to 100%. Where readings are missing, so is the line.
 * @param {Measure} measure
 * @param {Reading[]} readings
 * @param {number} end The time at the right edge.
 */
function plot(measure, readings, end) {
  /** @type {number[][][]} */
  const runs = [];
  let previous = -Infinity;
  for (const reading of readings) {
    const x = WINDOW_SECONDS - (end - Date.parse(reading.time)) / 1000;
    if (x - previous > GAP_SECONDS) runs.push([]);
    runs[runs.length - 1].push([x, 100 - 100 * measure.share(reading)]);
    previous = x;
  }
  const lines = runs.map((run) => `M${run.join("L")}h0`);
  const areas = runs.map((run, index) => `${lines[index]}V100H${run[0][0]}Z`);
  return html`
    <div class="plot" data-measure=${measure.name}>
      <svg viewBox="0 0 ${WINDOW_SECONDS} 100" preserveAspectRatio="none" role="img" aria-label="${measure.name} over 5 minutes">
        <path class="area" d=${areas.join("")} /><path class="line" d=${lines.join("")} />
      </svg>
    </div>`;
}

/** @typedef {{sandbox: Sandbox}} Props */

/** @extends {View<Props>} */
export class Plots extends View {
  /** @type {import("../ui/poll.js").Poll<Page<Reading>>} */
  #usage = this.poll(() => {
    const { sandbox } = this.props;
    const last = WINDOW_SECONDS / READING_INTERVAL_SECONDS + 1;
    return hasEnded(sandbox) ? null : `/sandboxes/${sandbox.id}/usage?last=${last}`;
  });

  render() {
    const readings = this.#usage.data?.data ?? [];
    const latest = this.props.sandbox.state === "running" ? readings.at(-1) : undefined;
    // While readings come, the server's clock sets the edge, in case the browser's is wrong.
    const end = latest ? Date.parse(latest.time) : Date.now();
    const cards = [CPU, MEMORY, DISK].map((measure) =>
      card(
        measure.name,
        plot(measure, readings, end),
        html`<strong>${latest ? measure.text(latest) : "–"}</strong>`,
      ),
    );
    return html`<div class="plots">${cards}</div>`;
  }
}
