import { expect } from "vitest";

/** What a node's agent answers at its probe port, such as `200 ok`. */
export const ask = (node, path) =>
  fetch(`http://127.0.0.1:${node.probePort}${path}`).then(
    async (answer) => `${answer.status} ${await answer.text()}`.trimEnd(),
    () => "no answer",
  );

/** Waits for a node's readiness to match, and checks that it is alive meanwhile. */
export async function expectReadiness(node, pattern, timeout = 45_000) {
  await expect.poll(() => ask(node, "/readyz"), { timeout }).toMatch(pattern);
  expect(await ask(node, "/livez")).toBe("200 ok");
}
