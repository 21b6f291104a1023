import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { defaultStoreOf } from "../../src/snapshots/location.ts";
import { startAgent } from "../support/agents.ts";
import { composeConfig, imageOf, readManifests } from "../support/container-files.ts";
import { etcdNode } from "../support/etcd.ts";
import { muster, musterWords, serve } from "../support/muster.ts";
import { start } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";

test("a plain build gives the service, and a node keeps its snapshots in its volume", () => {
  expect(imageOf()).toMatchObject({ entrypoint: ["muster"], command: ["serve"] });
  const { env, volume, user } = imageOf("node");
  expect(defaultStoreOf(env.ETCD_DATA_DIR)).toBe(`${volume}/muster-data-snapshots`);
  const { containers, securityContext } = readManifests().at(-1).spec.template.spec;
  expect(containers[0].volumeMounts).toContainEqual({ name: "data", mountPath: volume });
  // docs/monitoring.md gives 2381 to etcd's metrics.
  expect(containers[0].ports.map(({ containerPort }) => containerPort)).not.toContain(2381);
  expect(`${securityContext.runAsUser}:${securityContext.runAsGroup}`).toBe(user);
});

testWith("docker-compose")("compose takes the example, and only with a secret", async () => {
  const { stdout, stderr } = await composeConfig("0".repeat(64));
  expect(stderr).toBe("");
  const holders = Object.entries(JSON.parse(stdout).services)
    .filter(([, { environment }]) => environment?.MUSTER_SECRET)
    .map(([name]) => name);
  expect(holders).toEqual(["cert", "etcd1", "etcd2", "etcd3"]);
  expect(await composeConfig("")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("openssl rand -hex 32"),
  });
});

test("MUSTER_URL stands for the token's URL, and an argument goes before it", async () => {
  const service = await serve();
  const [token, other] = [await service.newToken(3), await service.newToken(5)];
  const withUrl = (MUSTER_URL, ...words) => muster(words, { env: { MUSTER_URL } });
  const sizeBy = async (...words) =>
    JSON.parse((await withUrl(`${token.url}\r\n`, "token", "show", "--json", ...words)).stdout)
      .size;
  expect([await sizeBy(), await sizeBy(other.url)]).toEqual([3, 5]);
  expect((await withUrl(token.url, "status")).stdout).toContain("0 of 3 registered");
  for (const order of [["delete"], ["reset", "--force"], ["rotate"], ["adopt", "--endpoints=a:1"]])
    expect(await withUrl(token.url, "token", ...order, "--key", token.key)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("missing required argument 'url'"),
    });
  for (const [value, cause] of [
    ["", "or in MUSTER_URL"],
    ["prod", "MUSTER_URL is no token's URL"],
  ])
    expect(await withUrl(value, "recover", "--dry-run")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
});

testWith("unshare")("as process 1, a command without a handler ends on SIGTERM", async () => {
  const { url } = await (await serve()).newToken(3);
  const asFirst = ["--map-root-user", "--pid", "--kill-child", ...musterWords];
  const container = start("unshare", [...asFirst, "status", url, "--wait=10m"]);
  await container.logged(/Waiting/);
  const children = `/proc/${container.pid}/task/${container.pid}/children`;
  process.kill(Number(readFileSync(children, "utf8")), "SIGTERM");
  expect(await container.exited).toBe(143);
});

testWith("etcd-3.4")("on a node, drain and leave take only its own token from there", async () => {
  const service = await serve();
  const [token, other] = [await service.newToken(3), await service.newToken(3)];
  const node = await etcdNode("3.4", "n1");
  startAgent(node, token.url);
  await node.process.logged(/"decision"/);
  const withUrl = (MUSTER_URL, ...words) => muster(words, { env: { MUSTER_URL } });
  expect((await withUrl(token.url, "leave", "--name=a", "--undo")).stderr).toContain("named a");
  for (const command of ["drain", "leave"])
    expect(await withUrl(other.url, command, "--name=n1")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("not the URL of this machine's agent"),
    });
});
