// A redraw may remove the button that has the focus. The focus then goes to what contained it, and not to
// another button, which the next key would press.

/** @type {HTMLElement[]} The element that had the focus last, and then its ancestors. */
let lastFocused = [];

document.addEventListener("focusin", (event) => {
  lastFocused = event.composedPath().filter((each) => each instanceof HTMLElement);
});

export function recoverFocus() {
  if (lastFocused[0]?.isConnected !== false || document.activeElement !== document.body) return;
  const container = lastFocused.find((each) => each.isConnected);
  if (container) container.tabIndex = -1;
  container?.focus({ preventScroll: true });
}
