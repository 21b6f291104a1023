import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Pool, request as send } from "undici";
import { expect, onTestFinished } from "vitest";
import { etcdPidOf, rosterIs, startAgent } from "../support/agents.ts";
import { call } from "../support/client.ts";
import { etcdNodes } from "../support/etcd.ts";
import { cli, serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";

/** A way to a port whose connections the test counts and cuts. */
async function relayTo(port) {
  const sockets = [];
  const server = createServer((socket) => {
    sockets.push(socket);
    const onward = connect(port, "127.0.0.1").on("error", () => socket.destroy());
    socket.on("error", () => {}).on("close", () => onward.destroy());
    socket.pipe(onward).pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { port: server.address().port, sockets };
}

testWith("etcd-3.7")(
  "agents at rest send pulses on kept connections, miss no news, and outlast a crash of the service",
  async () => {
    const service = await serve(["--grace", "1s"]);
    const token = await service.newToken(1);
    const relay = await relayTo(service.port);
    const nodes = await etcdNodes("3.7", 2);
    const url = token.url.replace(service.port, relay.port);
    startAgent(nodes[0], url);
    await rosterIs(token, [nodes[0]]);
    startAgent(nodes[1], url);
    const shortAnswers = async () =>
      Number(
        /code="204",method="POST"\} (\d+)/.exec(
          (await call(`${service.origin}/metrics`)).text,
        )?.[1] ?? 0,
      );
    const comeToRest = () =>
      expect
        .poll(async () => {
          const [connections, answers] = [relay.sockets.length, await shortAnswers()];
          await until(async () => (await shortAnswers()) >= answers + 8, "eight pulses");
          return relay.sockets.length - connections;
        })
        .toBe(0);
    await expect.poll(async () => (await token.show()).agents[1]?.canJoin).toBe(true);
    await comeToRest();

    // As a proxy does that has forgotten a connection.
    for (const socket of relay.sockets)
      socket
        .unpipe()
        .once("data", () => socket.resetAndDestroy())
        .resume();
    await comeToRest();
    for (const { process } of nodes) expect(process.stdout).not.toContain("cannot reach");

    await nodes[0].ctlEventually("put", "key", "value");
    const raftIndex = async () =>
      JSON.parse(await nodes[0].ctlEventually("endpoint", "status", "-w", "json"))[0].Status
        .raftIndex;
    const mark = async () => (await token.show()).marks[0].index;
    const written = await raftIndex();
    await expect.poll(mark).toBeGreaterThanOrEqual(written);
    // Past the time in which a pulse is saved.
    await sleep(2000);
    await service.process.kill();
    process.kill(nodes[0].process.pid, "SIGSTOP");
    await service.start();
    expect(await mark()).toBeGreaterThanOrEqual(written);
    expect(await mark()).toBeLessThanOrEqual(await raftIndex());
    process.kill(nodes[0].process.pid, "SIGCONT");

    await comeToRest();
    await token.order("resize", { size: 2 });
    await rosterIs(token, nodes);
  },
);

testWith("prlimit")("agents' kept connections leave most file descriptors to others", async () => {
  const command = [pathOf("prlimit"), "--nofile=80:80", process.execPath, cli];
  const token = await (await serve([], { command })).newToken(1);
  const beat = {
    name: "a",
    peerUrls: ["http://a:2380"],
    clientUrls: [],
    activity: "wait",
    detail: "",
  };
  const body = JSON.stringify({ ...beat, deadAfter: 300_000, isRunning: false });
  const answers = [];
  for (let count = 0; count < 100; count++) {
    const { origin, pathname } = new URL(`${token.api}/heartbeat`);
    const client = new Client(origin);
    onTestFinished(() => client.destroy());
    const { statusCode: status, headers } = await client.request({
      method: "POST",
      path: pathname,
      headers: { "Content-Type": "application/json" },
      body,
    });
    answers.push(`${status} ${headers.connection}`);
  }
  expect(answers).toEqual([...Array(20).fill("200 keep-alive"), ...Array(80).fill("200 close")]);
});

testWith("etcd-3.7")(
  "an agent that a busy service slows stays on time, and still tells at once that its etcd has ended",
  { timeout: 240_000 },
  async () => {
    const command = [pathOf("prlimit"), "--nofile=200:200", process.execPath, cli];
    const service = await serve(["--grace", "1s"], { command });
    const token = await service.newToken(1);
    // Others take the connections that are kept, and then connect for each request.
    const pool = new Pool(service.origin, { connections: 60 });
    onTestFinished(() => pool.destroy());
    const ask = async () => {
      const request = { method: "POST", path: "/api/v1/tokens/none/pulse" };
      const { headers, body } = await pool.request(request);
      await body.dump();
      return "x-muster-busy" in headers;
    };
    expect(await Promise.all(Array.from({ length: 60 }, ask))).not.toContain(true);

    const pulses = [];
    const front = createHttpServer(async (request, response) => {
      const isPulse = request.url.endsWith("/pulse");
      const { method, url: path } = request;
      const headers = { "Content-Type": "application/json" };
      const body = (await text(request)) || null;
      const forward = () => send(service.origin + path, { method, headers, body, reset: true });
      let answer = await forward();
      // The count starts again each second.
      while (isPulse && answer.statusCode === 204 && !answer.headers["x-muster-busy"]) {
        await Promise.all(Array.from({ length: 60 }, ask));
        answer = await forward();
      }
      // A report that carries news is a sign of life too.
      const isLaterReport = pulses.length > 0 && (isPulse || path.endsWith("/heartbeat"));
      if (answer.statusCode === 204 || isLaterReport) pulses.push(performance.now());
      response.writeHead(answer.statusCode, answer.headers).end(await answer.body.text());
    });
    await once(front.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => front.close().closeAllConnections());
    const [node] = await etcdNodes("3.7", 1);
    const url = token.url.replace(service.port, front.address().port);
    startAgent(node, url, ["--dead-after", "5m", "--snapshot-to", "off"]);

    await until(() => pulses.length > 0, "a pulse", 90_000);
    const isSlowed = async () => {
      expect((await token.show()).health).toMatchObject({ status: "healthy", problems: [] });
      await sleep(500);
      return pulses.at(-1) - pulses.at(-2) > 19_000;
    };
    await until(isSlowed, "a pulse that is left out", 100_000);
    expect(pulses.at(-1) - pulses.at(-2)).toBeLessThan(25_000);

    await node.ctlEventually("put", "key", "1");
    process.kill(etcdPidOf(node), "SIGKILL");
    await until(async () => (await token.show()).health.status !== "healthy", "the news", 8000);
  },
);
