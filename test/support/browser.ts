import { join } from "node:path";
import axe from "axe-core";
import { type Browser, chromium } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import { adminKey } from "./client.ts";
import { pathOf } from "./programs.ts";

const looks = {
  phone: ["light", 360],
  dark: ["dark", 1200],
  light: ["light", 1200],
};

// One browser serves a file's tests, each in a context of its own.
let launched: Promise<Browser> | undefined;
afterAll(async () => (await launched)?.close());

/** The address of a token's page. */
export const pageOf = (service, token) =>
  `${service.origin}/#/tokens/${encodeURIComponent(token.name)}`;

/** A page in real Chromium, with what it logged as errors and what it requested. */
export async function openPage(url) {
  launched ??= chromium.launch({ executablePath: pathOf("chromium"), args: ["--disable-quic"] });
  const context = await (await launched).newContext({
    viewport: { width: 1200, height: 760 },
    reducedMotion: "reduce",
    permissions: ["clipboard-read", "clipboard-write"],
  });
  onTestFinished(() => context.close());
  const page = await context.newPage();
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
    async copy(label) {
      await page
        .getByRole("button", { name: `Copy ${label}` })
        .first()
        .click();
      return page.evaluate("navigator.clipboard.readText()");
    },
    async enterKey(key = adminKey) {
      await page.getByLabel("Team or admin key").fill(key);
      await page.keyboard.press("Enter");
    },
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

/** Whether a request asks for a change. */
export const isOrder = (request) =>
  request.method() !== "GET" && !request.url().endsWith("/preview");

/** Has `handle` deal with the next order. */
export async function interceptOrder(page, handle) {
  let isUsed = false;
  await page.route("**/api/**", (route) => {
    if (isUsed || !isOrder(route.request())) return route.fallback();
    isUsed = true;
    return handle(route);
  });
}

/** The next order is carried out, and its answer never comes. */
export const loseAnswer = (page) =>
  interceptOrder(page, (route) => route.fetch().then(() => route.abort()));
