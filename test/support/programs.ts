import { inject, test } from "vitest";

/** The path of a program that the global setup found. */
export function pathOf(name) {
  const { path, hint } = inject("programs")[name];
  if (!path) throw new Error(`${name} is missing. To get it: ${hint}`);
  return path;
}

/** `test`, skipped if a program is missing. In CI it runs all the same, and so fails. */
export function testWith(...names) {
  const isMissing = names.some((name) => !inject("programs")[name].path);
  return test.skipIf(isMissing && process.env.CI !== "true");
}

/** The versions of etcd that a slow test runs on. `npm run test:versions` gives it all of them. */
export const versionsOr = (...usual) => process.env.TEST_ETCD?.split(",") ?? usual;

/** Further cases of a slow test, which only `npm run test:versions` runs. */
export const alsoWhenWide = (...cases) => (process.env.TEST_ETCD ? cases : []);
