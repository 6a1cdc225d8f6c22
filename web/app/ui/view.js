/** @import { PollOptions } from "./poll.js" */
/** @import { Content } from "./html.js" */
import { Component } from "../vendor/preact.mjs";
import { Poll } from "./poll.js";

/**
 * A component whose polls run for as long as it is shown.
 * @template [Props={}]
 * @extends {Component<Props>}
 */
export class View extends Component {
  isShown = true;
  /** @type {Poll<any>[]} */
  #polls = [];

  /**
   * @template T
   * @param {() => string | null} pathOf It is called after each render, so it may read props and the URL.
   * @param {PollOptions<T>} [options]
   */
  poll(pathOf, options = {}) {
    const poll = new Poll(pathOf, options);
    this.#polls.push(poll);
    return poll;
  }

  componentDidMount() {
    this.componentDidUpdate();
  }

  componentDidUpdate() {
    for (const poll of this.#polls) poll.follow();
  }

  componentWillUnmount() {
    this.isShown = false;
    for (const poll of this.#polls) poll.stop();
  }

  /** @returns {Content} */
  render() {
    return null;
  }
}
