import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { expect } from "vitest";
import { issue } from "../../src/secret/issue.ts";
import { newSecret } from "../../src/secret/secret.ts";
import { decides, etcdPidOf, startAgent } from "../support/agents.ts";
import { etcdNodes } from "../support/etcd.ts";
import { grpcClient } from "../support/grpc.ts";
import { muster, serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { freePort, scratchDir } from "../support/scratch.ts";
import { hour, wrongClock } from "../support/wrong-clock.ts";

const certificateOf = (secret) =>
  issue([secret], { side: "client", holder: "test", endsAt: new Date("2100") });

/** A cluster of one, whose agent can be started again with another token or secret. */
async function loneNode() {
  const service = await serve();
  const [node] = await etcdNodes("3.7", 1);
  const [clock, TMPDIR] = [wrongClock(), scratchDir()];
  const { host } = new URL(node.clientUrl);
  const scene = {
    ...{ service, node, clock, TMPDIR, host },
    token: await service.newToken(1),
    async run(MUSTER_SECRET, flags?, etcdFlags?) {
      await node.process?.stop();
      node.env = { ...clock.env, TMPDIR, MUSTER_SECRET };
      return startAgent(node, scene.token.url, flags, etcdFlags);
    },
    async serve(...how) {
      await scene.run(...how);
      await decides(node, "supervise");
    },
    command: (MUSTER_SECRET, ...words) =>
      muster(words, { env: { MUSTER_SECRET, DISC_KEY: scene.token.key } }),
    async takes(secret?) {
      const client = grpcClient(host, 3000, secret && (await certificateOf(secret)));
      return (await client.put("key", "1")).header?.revision;
    },
  };
  return scene;
}

testWith("etcd-3.7")(
  "certificates are renewed live, come back if they are removed, and go with the agent",
  async () => {
    const scene = await loneNode();
    const { node, clock, TMPDIR, host } = scene;
    const secret = newSecret();
    const httpUrl = `http://127.0.0.1:${await freePort()}`;
    await scene.serve(secret, ["--san", "LB.example"], ["--listen-client-http-urls", httpUrl]);
    const served = async () => {
      const tls = await certificateOf(secret);
      const socket = connect({
        ...tls,
        host: "127.0.0.1",
        port: Number(host.split(":")[1]),
        servername: "lb.example",
      });
      await once(socket, "secureConnect");
      const { subject, valid_to } = socket.getPeerCertificate();
      socket.destroy();
      return {
        user: subject.CN,
        daysLeft: Math.round((Date.parse(valid_to) - Date.now()) / (24 * hour)),
      };
    };
    const pid = etcdPidOf(node);
    expect(await served()).toEqual({ user: undefined, daysLeft: 30 });
    clock.set(48 * hour);
    await expect.poll(served).toMatchObject({ daysLeft: 32 });

    const folder = join(
      TMPDIR,
      readdirSync(TMPDIR).find((name) => name.startsWith("muster-")),
    );
    rmSync(folder, { recursive: true });
    await until(() => scene.takes(secret));
    const modes = ["", ...readdirSync(folder)].map(
      (name) => statSync(join(folder, name)).mode & 0o777,
    );
    expect(new Set(modes)).toEqual(new Set([0o700, 0o600]));
    expect(etcdPidOf(node)).toBe(pid);
    expect(readFileSync(`/proc/${pid}/environ`, "utf8") + node.process.log).not.toContain(secret);

    expect((await fetch(`${httpUrl}/metrics`)).status).toBe(200);
    const read = await fetch(`${httpUrl}/v3/kv/range`, { method: "POST", body: '{"key":"a2V5"}' });
    expect(read.status).toBe(404);
    await node.process.stop();
    expect(readdirSync(TMPDIR).filter((name) => name.startsWith("muster-"))).toEqual([]);
  },
);

testWith("etcd-3.7")(
  "a member never falls back, and outlives the loss of its service's database and of its secret",
  async () => {
    const scene = await loneNode();
    const { node } = scene;
    const [secret, next] = [newSecret(), newSecret()];
    await scene.serve();
    await scene.serve(secret);
    expect([await scene.takes(), await scene.takes(secret)]).toEqual(["2", "3"]);
    expect(await scene.command(secret, "secure", scene.token.url, "--yes")).toMatchObject({
      code: 0,
    });
    expect(await scene.takes()).toBeUndefined();

    await scene.service.process.stop();
    for (const [given, cause] of [
      [undefined, "none was given"],
      [next, "has another secret"],
    ]) {
      expect(await (await scene.run(given)).exited).toBe(2);
      expect(node.process.stderr).toContain(cause);
    }
    await scene.serve(secret);
    expect([await scene.takes(), await scene.takes(secret)]).toEqual([undefined, "4"]);

    scene.token = await (await serve()).newToken(1);
    const { url } = scene.token;
    expect(
      await scene.command(secret, "token", "adopt", url, "--endpoints", scene.host),
    ).toMatchObject({ code: 0 });
    await scene.serve(secret);
    await expect.poll(scene.token.show).toMatchObject({
      secretId: expect.any(String),
      health: { status: "healthy", notices: [{ code: "snapshots-local-only" }] },
    });

    expect(await (await scene.run(next)).exited).toBe(2);
    expect((await scene.command(next, "secure", url, "--yes")).stderr).toContain(
      "nothing was changed",
    );
    const forced = scene.command(next, "secure", url, "--yes", "--force");
    const { secretId } = await scene.token.show();
    await until(async () => (await scene.token.show()).secretId !== secretId);
    await scene.serve(next);
    expect(await forced).toMatchObject({ code: 0 });
    expect([await scene.takes(secret), await scene.takes(next)]).toEqual([undefined, "5"]);
  },
);

testWith("etcd-3.7")("a secret that cannot be used is refused at once", async () => {
  const scene = await loneNode();
  for (const [secret, etcdFlags, cause] of [
    ["open sesame", [], "64 hex digits"],
    ["", [], "empty"],
    [newSecret(), ["--peer-auto-tls"], "leave out --peer-auto-tls"],
  ]) {
    expect(await (await scene.run(secret, [], etcdFlags)).exited).toBe(2);
    expect(scene.node.process.stderr).toContain(cause);
  }
  expect(await scene.token.show()).toMatchObject({ state: "unused", agents: [] });
});

testWith("etcd-3.7")("a cluster of two is secured, one member after the other", async () => {
  const token = await (await serve()).newToken(2);
  const nodes = await etcdNodes("3.7", 2);
  const [first, second, TMPDIR] = [newSecret(), newSecret(), scratchDir()];
  const restart = async (MUSTER_SECRET?) => {
    for (const node of nodes) {
      await node.process?.kill();
      startAgent(Object.assign(node, { env: { MUSTER_SECRET, TMPDIR } }), token.url);
    }
    await Promise.all(nodes.map((node) => decides(node, "supervise")));
    await muster(["status", token.url, "--wait", "30s"]);
  };
  const secure = (MUSTER_SECRET) =>
    muster(["secure", token.url, "--key", token.key, "--yes", "--wait", "40s"], {
      env: { MUSTER_SECRET },
    });
  await restart();
  await restart(first);
  expect(await secure(first)).toMatchObject({ code: 0 });
  expect(nodes.map((node) => node.process.log).join()).not.toContain('"readdress"');
  expect((await secure(first)).stdout).toContain("Nothing was changed");
  await restart(`${second},${first}`);
  expect(await secure(first)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("this is the old secret"),
  });
});
