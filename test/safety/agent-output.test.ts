import { once } from "node:events";
import { closeSync, constants, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { etcdPidOf, rosterIs, runArgs } from "../support/agents.ts";
import { etcdNode } from "../support/etcd.ts";
import { musterWords, serve } from "../support/muster.ts";
import { output, start, until } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.7");

/** Outputs that nobody reads. `spoil` leaves no room in one, or closes it. */
const outputs = {
  async "a stalled pipe"() {
    const path = join(scratchDir(), "pipe");
    await output("mkfifo", [path]);
    const own = openSync(path, constants.O_RDWR | constants.O_NONBLOCK);
    const given = openSync(path, "w");
    onTestFinished(() => [own, given].forEach(closeSync));
    const spoil = () =>
      expect(() => {
        for (;;) writeSync(own, "x");
      }).toThrow("EAGAIN");
    return { given, spoil };
  },
  async "a stalled socket"() {
    const { given, reader } = await socketPair();
    // From another process, as the socket may be blocking.
    const spoil = async () => {
      const filler = start("cat", ["/dev/zero"], { stdio: ["ignore", given, "ignore"] });
      const io = () => readFileSync(`/proc/${filler.pid}/stat`, "utf8");
      await until(() => /\(cat\) S/.test(io()), "a full socket");
      await filler.kill();
    };
    onTestFinished(() => void reader.destroy());
    return { given, spoil };
  },
  async "a closed socket"() {
    const { given, reader } = await socketPair();
    return { given, spoil: () => reader.destroy() };
  },
  async "a full disk"() {
    const given = openSync("/dev/full", "w");
    onTestFinished(() => closeSync(given));
    return { given, spoil() {} };
  },
};

async function socketPair() {
  const path = join(scratchDir(), "socket");
  const server = createServer({ pauseOnConnect: true }).listen(path);
  const given = connect(path).on("error", () => {});
  const [reader] = await once(server, "connection");
  server.close();
  onTestFinished(() => void given.destroy());
  return { given, reader };
}

async function loneMember(kind, flags?) {
  const token = await (await serve()).newToken(1);
  const node = await etcdNode("3.7", "n1");
  const { given, spoil } = await outputs[kind]();
  const [program, ...words] = musterWords;
  node.process = start(program, [...words, ...runArgs(node, token.url, flags)], {
    stdio: ["ignore", given, given],
  });
  await rosterIs(token, [node]);
  await node.ctlEventually("put", "kept", "1");
  await spoil();
  const etcdPid = () => until(() => etcdPidOf(node) > 0 && etcdPidOf(node), "one child");
  return { token, node, etcdPid };
}

async function expectStops(node, pid) {
  void node.process.stop();
  await until(() => node.process.hasExited, "the agent's end", 25_000);
  expect(await node.process.exited).toBe(0);
  expect(() => process.kill(pid, 0)).toThrow("ESRCH");
}

test.each(Object.keys(outputs))(
  "with %s as its output, the agent restarts etcd, reports, and stops",
  async (kind) => {
    const { token, node, etcdPid } = await loneMember(kind);
    const first = await etcdPid();
    process.kill(first, "SIGKILL");
    await until(async () => (await etcdPid()) !== first, "a new etcd", 30_000);
    expect(await node.keys()).toEqual(["kept"]);
    const now = Date.now();
    await until(async () => Date.parse((await token.show()).agents[0].seenAt) > now, "a heartbeat");
    await expectStops(node, await etcdPid());
  },
);

test("SIGTERM ends an etcd that hangs on the stalled output", async () => {
  const { node, etcdPid } = await loneMember("a stalled pipe");
  await expectStops(node, await etcdPid());
});

test("what a stalled reader does not take is dropped, and not kept in memory", async () => {
  const path = join(scratchDir(), "etcd");
  const script = `#!/bin/sh
    if [ "$1" != --version ] && [ -e "$0.flood" ]; then
      line=$(printf %01000d 0)
      yes $line | head -c 200000000; yes $line | head -c 200000000 >&2
    fi
    exec '${pathOf("etcd-3.7")}' "$@"`;
  writeFileSync(path, script, { mode: 0o755 });
  const { node, etcdPid } = await loneMember("a stalled pipe", ["--etcd", path]);
  const peakMegabytes = () =>
    /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${node.process.pid}/status`, "utf8"))[1] / 1024;
  const before = peakMegabytes();
  writeFileSync(`${path}.flood`, "");
  process.kill(await etcdPid(), "SIGKILL");
  expect(await node.keys()).toEqual(["kept"]);
  expect(peakMegabytes() - before).toBeLessThan(150);
});
