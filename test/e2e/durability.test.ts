import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { call } from "../support/client.ts";
import { cli, serve } from "../support/muster.ts";
import { output, until } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";

/** Makes and fills tokens until the service fails, noting each write that it acknowledges. */
async function writeUntilFailure(service, acknowledged) {
  for (let count = 0; count < 5000; count++) {
    const token = await service.newToken();
    const names = [];
    acknowledged.push({ token, names });
    for (const name of ["a", "b", "c"]) {
      const { status } = await token.register(name);
      if (status !== 201) throw new Error(`answered ${status}`);
      names.push(name);
    }
  }
}

async function expectAllKept(acknowledged) {
  for (const { token, names } of acknowledged)
    expect((await token.names()).slice(0, names.length)).toEqual(names);
}

test("twenty kill -9 under load lose no acknowledged write", async () => {
  const service = await serve(["--mint-rate", "0"]);
  const acknowledged = [];
  for (let round = 0; round < 20; round++) {
    const before = acknowledged.length;
    const writers = Promise.allSettled(
      Array.from({ length: 16 }, () => writeUntilFailure(service, acknowledged)),
    );
    await until(() => acknowledged.length > before + 30);
    await sleep(round * 7);
    await service.process.kill();
    await writers;
    await service.start();
  }
  await expectAllKept(acknowledged);
});

testWith("prlimit")("a full disk gives 503, loses nothing, and needs no restart", async () => {
  // A limit on file size fails writes as a full disk does, and needs no mount.
  const command = [pathOf("prlimit"), "--fsize=400000:unlimited", process.execPath, cli];
  const service = await serve(["--mint-rate", "0"], { command });
  const acknowledged = [];
  await expect(writeUntilFailure(service, acknowledged)).rejects.toThrow(/503/);
  expect(acknowledged.length).toBeGreaterThan(1);
  expect((await call(`${service.origin}/health`)).status).toBe(503);
  await expectAllKept(acknowledged);
  const last = acknowledged.at(-1);
  expect(await last.token.names()).toEqual(last.names);

  await output(pathOf("prlimit"), ["--pid", service.process.pid, "--fsize=unlimited"]);
  expect((await call(`${service.origin}/health`)).text).toBe("OK");
  acknowledged.push({ token: await service.newToken(), names: [] });
  await service.process.kill();
  await service.start();
  await expectAllKept(acknowledged);
});
