import assert from "node:assert/strict";
import axe from "axe-core";

/** Runs all of axe's default rules on what the page shows now, and checks that nothing overflows sideways. */
export async function assertAccessible(page, schemes = ["light"]) {
  // The page's content security policy rejects a script element, but not the debugger's evaluation.
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const colorScheme of schemes) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
    const found = violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
    );
    assert.deepEqual(found, [], `${page.url()}, ${colorScheme}:\n${found.join("\n")}`);
  }
  await page.emulateMedia({ colorScheme: null });
  const overflowing = await page.evaluate(() =>
    [document.documentElement, ...document.querySelectorAll(".card, dialog, .panel")]
      .filter((element) => element.scrollWidth > element.clientWidth)
      .map((element) => `${element.tagName}.${element.className}`),
  );
  assert.deepEqual(overflowing, [], `${page.url()} is too wide`);
}

export async function assertInSight(locator) {
  await locator.waitFor();
  const isOnTop = await locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
  assert.ok(isOnTop, `${locator} is out of sight`);
}
