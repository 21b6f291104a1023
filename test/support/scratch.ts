import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** A folder that goes when the test ends. */
export function scratchDir() {
  const folder = mkdtempSync(join(tmpdir(), "muster-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

// Each worker has its own range, below the ports that the system gives to clients.
const rangeSize = 3000;
const rangeStart = 10_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % 7) * rangeSize;
let offset = Math.floor(Math.random() * rangeSize);

/** A loopback port that nothing listens on. */
export async function freePort() {
  for (let attempt = 0; attempt < rangeSize; attempt++) {
    const port = rangeStart + (offset++ % rangeSize);
    const server = createServer().listen(port, "127.0.0.1");
    if (await once(server, "listening").catch(() => false)) {
      await once(server.close(), "close");
      return port;
    }
  }
  throw new Error("no free port");
}
