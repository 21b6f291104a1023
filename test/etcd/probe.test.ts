import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { probe } from "../../src/etcd/live/probe.ts";
import { makeCertificates } from "../support/certificates.ts";
import { etcdNode } from "../support/etcd.ts";
import { testWith } from "../support/programs.ts";
import { accessFlags, formStatic, servingFlags } from "../support/scenes.ts";

testWith("etcd-3.4")("a time-out that this process caused does not make etcd hung", async () => {
  const node = await etcdNode("3.4", "n1");
  await formStatic([node]);
  const access = { timeout: 1000 };
  const probes = [probe(node.peerUrl, "peer", access), probe(node.clientUrl, "client", access)];
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
  expect(await Promise.all(probes)).toMatchObject([{ state: "answered" }, { state: "answered" }]);
});

testWith("etcd-3.6", "openssl")(
  "a certificate fault, a frozen etcd and a stopped one are told apart",
  async () => {
    const [own, other] = [await makeCertificates(), await makeCertificates()];
    const node = await etcdNode("3.6", "n1", { scheme: "https" });
    node.ctlFlags = accessFlags(own);
    await formStatic([node], ...servingFlags(own));
    const [ca, cert, key] = [own.ca, own.cert, own.key].map((file) => readFileSync(file));
    const states = async (change) => {
      const access = { ca, cert, key, timeout: 20_000, ...change };
      const probes = [probe(node.peerUrl, "peer", access), probe(node.clientUrl, "client", access)];
      return (await Promise.all(probes)).map(({ state }) => state).join();
    };
    expect(await states({})).toBe("answered,answered");
    for (const change of [
      { ca: readFileSync(other.ca) },
      { cert: undefined, key: undefined },
      { cert: readFileSync(other.cert), key: readFileSync(other.key) },
    ])
      expect(await states(change)).toBe("rejected,rejected");

    process.kill(node.process.pid, "SIGSTOP");
    expect(await states({ timeout: 1000 })).toBe("hung,hung");
    await node.process.kill();
    expect(await states({})).toBe("closed,closed");
  },
);
