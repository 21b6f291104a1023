import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { ownMemoryOf } from "../bench/meter.ts";
import { muster } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { startProxy } from "../support/proxy.ts";
import { freePort, scratchDir } from "../support/scratch.ts";

// To the proxy a TLS member is a stream of bytes, so these members only echo. test/e2e has real ones.

const readId = "0f3a".repeat(8);

async function listening(server, port = 0, host = "127.0.0.1") {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(port, host), "listening");
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(close);
  return { port: server.address().port, close };
}

/** It answers a client's first bytes with its name. */
async function echoing(name, at?, host?) {
  const { port, close } = await listening(
    createServer({ allowHalfOpen: true }, (socket) => {
      socket.once("data", () => socket.write(name)).pipe(socket);
    }),
    at,
    host,
  );
  return {
    ...{ id: name, name, role: "follower", state: "up", port, close },
    ...{ peerUrls: ["https://127.0.0.1:1"], clientUrls: [`https://127.0.0.1:${port}`] },
    ...{ version: null, dbSize: null, lastSignAt: null },
  };
}

async function serviceOf(...members) {
  const service = { members, answer: undefined, polls: 0 };
  const { port } = await listening(
    createHttpServer((_, response) => {
      service.polls++;
      const health = { status: "healthy", voters: 3, votersUp: 3, problems: [] };
      const [status, body] = service.answer ?? [200, { ...health, members: service.members }];
      response.writeHead(status).end(JSON.stringify(body));
    }),
  );
  return Object.assign(service, {
    readUrl: `http://127.0.0.1:${port}/api/v1/read/${readId}`,
    async polled() {
      const before = service.polls;
      await expect.poll(() => service.polls).toBeGreaterThan(before + 1);
    },
  });
}

const dial = ({ port }) => connect({ host: "127.0.0.1", port, allowHalfOpen: true });
const ask = async (proxy) => String(await buffer(dial(proxy).end("?")));

async function open(proxy) {
  const socket = connect(proxy.port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => socket.destroy());
  socket.write("?");
  const [first] = await once(socket, "data");
  return Object.assign(socket.resume(), { member: String(first)[0] });
}

const gone = [404, { code: "token-not-found", detail: "no such read URL" }];

test("bytes pass unchanged, also after the client has closed its half, and a slow reader costs no memory", async () => {
  const proxy = await startProxy((await serviceOf(await echoing("a"))).readUrl);
  expect(await ask(proxy)).toBe("a?");
  const before = ownMemoryOf(proxy.process.pid);
  const bytes = randomBytes(200_000_000);
  const socket = dial(proxy).end(bytes);
  await sleep(1500);
  expect(ownMemoryOf(proxy.process.pid) - before).toBeLessThan(60_000);
  const hashOf = (data) => createHash("sha1").update(data).digest("hex");
  expect(hashOf((await buffer(socket)).subarray(1))).toBe(hashOf(bytes));
});

test("connections are spread, leave a drained member even while busy, and stay on the others", async () => {
  const [a, b] = [await echoing("a"), await echoing("b")];
  const proxy = await startProxy((await serviceOf(a, b)).readUrl);
  await expect.poll(proxy.members).toEqual(["a", "b"]);
  const sockets = [await open(proxy), await open(proxy), await open(proxy), await open(proxy)];
  expect(sockets.map(({ member }) => member).sort()).toEqual(["a", "a", "b", "b"]);
  const busy = setInterval(() => sockets.slice(2).map((socket) => socket.write("!")), 10);
  onTestFinished(() => clearInterval(busy));
  a.drained = true;
  const stillOpen = () => sockets.filter(({ closed }) => !closed).map(({ member }) => member);
  await expect.poll(stillOpen).toEqual(["b", "b"]);
  expect([await ask(proxy), await ask(proxy)]).toEqual(["b?", "b?"]);
});

test("a client goes to the next member if one refuses, and waits while none is there", async () => {
  const [a, b] = [await echoing("a"), await echoing("b")];
  const proxy = await startProxy((await serviceOf(a, b)).readUrl);
  await expect.poll(proxy.members).toEqual(["a", "b"]);
  a.close();
  expect(await Promise.all([proxy, proxy, proxy].map(ask))).toEqual(["b?", "b?", "b?"]);
  b.close();
  const waiting = ask(proxy);
  await proxy.process.logged(/no member answers/);
  await echoing("a", a.port);
  expect(await waiting).toBe("a?");
});

test("nothing that the service fails to say, and no pause of the proxy, costs a connection", async () => {
  const [a, b] = [await echoing("a"), await echoing("b")];
  const service = await serviceOf(a, b);
  const proxy = await startProxy(service.readUrl);
  await expect.poll(proxy.members).toEqual(["a", "b"]);
  const sockets = [await open(proxy), await open(proxy)];
  [a.state, b.state] = ["dead", "late"];
  await service.polled();
  for (const answer of [gone, [503, {}], [200, "a login page"]]) {
    service.answer = answer;
    await service.polled();
  }
  // As from a backup of before both came.
  const former = { ...(await echoing("c")), state: "unknown" };
  former.close();
  for (const members of [[], [former]]) {
    [service.answer, service.members] = [undefined, members];
    await service.polled();
  }
  for (const socket of sockets) socket.write("!");
  process.kill(proxy.process.pid, "SIGSTOP");
  await sleep(2500);
  process.kill(proxy.process.pid, "SIGCONT");
  await service.polled();
  expect(sockets.map(({ closed }) => closed)).toEqual([false, false]);
  expect(await ask(proxy)).toMatch(/^[ab]\?$/);
  expect(proxy.process.log).not.toContain(readId);
  expect(await proxy.process.stop()).toBe(0);
});

test("it starts on the members that it remembers, but not on another cluster's or on a damaged file", async () => {
  const service = await serviceOf(await echoing("a"));
  const first = await startProxy(service.readUrl);
  const { home } = first;
  const folder = join(home, ".local/state/muster");
  const stored = () => readdirSync(folder).filter((name) => name.endsWith(".json"));
  await expect.poll(stored).toHaveLength(1);
  await first.process.kill();
  const path = join(folder, stored()[0]);
  expect(path + readFileSync(path)).not.toContain(readId);
  service.answer = gone;
  expect(await ask(await startProxy(service.readUrl, { home }))).toBe("a?");

  const other = await startProxy(`${service.readUrl.slice(0, -1)}b`, { home });
  expect(await other.process.exited).toBe(1);
  expect(other.process.stderr).toContain("no such read URL");

  writeFileSync(path, '{"members":[{"url":"http://x:99999","name":"a","id":null}]}');
  service.answer = undefined;
  const again = await startProxy(service.readUrl, { home });
  expect(await ask(again)).toBe("a?");
  expect(again.process.log).toContain("cannot be read");
});

testWith("unshare")("connections leave the old address of a name that comes back", async () => {
  const a = await echoing("a");
  await echoing("b", a.port, "127.0.0.2");
  const [hosts, sources] = ["hosts", "nsswitch.conf"].map((name) => join(scratchDir(), name));
  writeFileSync(sources, "hosts: files\n");
  const script = `mount --bind ${hosts} /etc/hosts && mount --bind ${sources} /etc/nsswitch.conf && exec "$@"`;
  const nameIs = (address) => writeFileSync(hosts, address ? `${address} a.test\n` : "");
  nameIs("127.0.0.1");
  const { readUrl } = await serviceOf({ ...a, clientUrls: [`https://a.test:${a.port}`] });
  const proxy = await startProxy(readUrl, {
    inside: (...words) => ["unshare", ["-rm", "sh", "-c", script, "sh", ...words]],
  });
  const socket = await open(proxy);
  const comesBackAt = async (address) => {
    nameIs(undefined);
    const answer = ask(proxy);
    await expect.poll(proxy.members).toEqual(["a unknown"]);
    nameIs(address);
    await expect.poll(proxy.members).toEqual(["a"]);
    return answer;
  };
  expect([await comesBackAt("127.0.0.1"), socket.closed]).toEqual(["a?", false]);
  expect(await comesBackAt("127.0.0.2")).toBe("b?");
  await expect.poll(() => socket.closed).toBe(true);
});

test("running out of file descriptors costs no open connection", async () => {
  const { readUrl } = await serviceOf(await echoing("a"), await echoing("b"));
  const proxy = await startProxy(readUrl, {
    inside: (...words) => ["sh", ["-c", 'ulimit -n 100 && exec "$@"', "sh", ...words]],
  });
  await expect.poll(proxy.members).toEqual(["a", "b"]);
  const sockets = [await open(proxy), await open(proxy)];
  const flood = Array.from({ length: 150 }, () => dial(proxy).on("error", () => {}));
  await proxy.process.logged(/EMFILE/);
  expect(proxy.members()).toEqual(["a unknown", "b unknown"]);
  for (const socket of flood) socket.destroy();
  await expect.poll(proxy.members).toEqual(["a", "b"]);
  expect(sockets.map(({ closed }) => closed)).toEqual([false, false]);
});

test("without a home it serves all the same", async () => {
  const proxy = await startProxy((await serviceOf(await echoing("a"))).readUrl, {
    home: "/dev/null",
  });
  expect(await ask(proxy)).toBe("a?");
  await proxy.process.logged(/a restart needs the service/);
});

test.each(["127.0.0.1", "localhost"])(
  "a member that advertises the proxy's own port on %s gets nothing",
  async (host) => {
    const port = await freePort();
    const itself = { ...(await echoing("a")), clientUrls: [`https://${host}:${port}`] };
    const { readUrl } = await serviceOf(itself, await echoing("b"));
    const proxy = await startProxy(readUrl, { flags: ["--listen", port] });
    await expect.poll(proxy.members).toEqual(["a stranger", "b"]);
    expect(proxy.process.log).toContain('"address":"127.0.0.1"');
  },
);

test("wrong usage is refused at once", async () => {
  const { readUrl } = await serviceOf();
  const { port } = await echoing("a");
  for (const [words, cause] of [
    [[], "read URL"],
    [[`http://127.0.0.1:1/${readId}`], "muster token show"],
    [[readUrl, "--listen", "a b"], "--listen"],
    [[readUrl, "--listen", `127.0.0.1:${port}`], "give another port"],
    [[readUrl, "--state-dir", "/dev/null/state"], "--state-dir"],
  ]) {
    const { code, stderr } = await muster(["proxy", ...words], { env: { HOME: scratchDir() } });
    expect(stderr).toContain(cause);
    expect(stderr).not.toContain(readId);
    expect(code).toBe(2);
  }
});
