import { join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { pathOf } from "./programs.ts";

const looks = {
  phone: ["light", 360],
  dark: ["dark", 1200],
  light: ["light", 1200],
};

/** A page in real Chromium, with what it logged as errors and what it requested. */
export async function openPage(url) {
  const browser = await chromium.launch({
    executablePath: pathOf("chromium"),
    args: ["--disable-quic"],
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({
    viewport: { width: 1200, height: 760 },
    reducedMotion: "reduce",
    permissions: ["clipboard-read"],
  });
  const errors = [];
  const requests = [];
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("request", (request) => requests.push(request));
  await page.goto(url);
  return {
    ...{ page, errors, requests },
    sees: (text) => page.getByText(text).first().waitFor(),
    press: (name) => page.getByRole("button", { name, exact: true }).click(),
    /** Checks the present state in every look: nothing serious from axe, and no sideways scrolling. */
    async inspect(state) {
      await page.evaluate(axe.source);
      for (const [look, [colorScheme, width]] of Object.entries(looks)) {
        await page.emulateMedia({ colorScheme });
        await page.setViewportSize({ width, height: 760 });
        const { violations } = await page.evaluate("axe.run({ preload: false })");
        const serious = violations.filter(
          ({ impact }) => impact === "serious" || impact === "critical",
        );
        expect(
          serious.map(({ id, nodes }) => [id, nodes[0].html]),
          `${state}, ${look}`,
        ).toEqual([]);
        expect(
          await page.evaluate("document.documentElement.scrollWidth"),
          `${state}, ${look}`,
        ).toBe(width);
        const fullPage = (await page.locator("dialog").count()) === 0;
        if (process.env.SCREENSHOTS)
          await page.screenshot({
            path: join(process.env.SCREENSHOTS, `${state}.${look}.png`),
            fullPage,
          });
      }
    },
  };
}
