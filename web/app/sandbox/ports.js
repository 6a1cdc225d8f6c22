import { get } from "../api/client.js";
import { button } from "../ui/button.js";
import { showDialog } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { localList } from "../ui/list.js";
import { runAction } from "../ui/notifications.js";
import { textBlock } from "../ui/parts.js";
import { ON_DEMAND } from "../ui/poll.js";
import { View } from "../ui/view.js";

/** @typedef {{port: number, address: string}} Port */

/** @typedef {{id: string}} Props */

/** @extends {View<Props>} */
export class Ports extends View {
  #path = `/sandboxes/${this.props.id}/ports`;
  /** @type {import("../ui/poll.js").Poll<{data: Port[]}>} */
  #ports = this.poll(() => this.#path, ON_DEMAND);

  /** @param {number} port */
  #showAccess(port) {
    return runAction(`Get the URL of port ${port}`, async () => {
      const { url, headers } = await get(`${this.#path}/${port}`);
      const flags = Object.entries(headers).map(([name, value]) => `-H '${name}: ${value}' `);
      const body = html`
        ${
          flags.length === 0
            ? html`<p>The port is public: <a href=${url} target="_blank" rel="noreferrer">${url}</a></p>`
            : html`<p>Each HTTP request needs the sandbox's token:</p>`
        }
        ${textBlock("HTTP request", `curl ${flags.join("")}${url}`)}
        <p>For a browser or another protocol, forward the port to your machine:</p>
        ${textBlock("Port forwarding", `airlock port-forward ${this.props.id} ${port}`)}`;
      void showDialog({ title: `Port ${port}`, body });
    });
  }

  render() {
    return localList({
      noun: ["port", "ports"],
      poll: this.#ports,
      items: this.#ports.data?.data,
      columns: [
        { title: "Port", cell: (each) => each.port, sort: "port", value: (each) => each.port },
        {
          title: "Listens on",
          cell: (each) => html`<code>${each.address}</code>`,
          sort: "address",
          value: (each) => each.address,
        },
        {
          title: "Actions",
          kind: "buttons",
          cell: (each) => button("Connect", () => this.#showAccess(each.port)),
        },
      ],
      defaultSort: "port",
      keyOf: (each) => `${each.address} ${each.port}`,
      textOf: (each) => `${each.address}:${each.port}`,
      empty: "Nothing listens on a TCP port.",
    });
  }
}
