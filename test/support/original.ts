import { call } from "./client.ts";
import { etcdNode } from "./etcd.ts";
import { start, until } from "./processes.ts";
import { pathOf } from "./programs.ts";
import { freePort } from "./scratch.ts";

/** The server behind discovery.etcd.io, as Debian ships it, with the etcd that it stores in. */
export async function startOriginal(options = {}) {
  const backing = await etcdNode("3.4", "backing");
  backing.start("--enable-v2", "--initial-cluster", `backing=${backing.peerUrl}`);
  await backing.ctlEventually("endpoint", "health");
  const address = `127.0.0.1:${await freePort()}`;
  const origin = `http://${address}`;
  const flags = ["--addr", address, "--host", origin, "--etcd", backing.clientUrl];
  const server = start(pathOf("etcd-discovery"), flags, options);
  await until(
    async () => (await call(`${origin}/health`).catch(() => ({}))).text === "OK",
    "the original server",
  );
  return { origin, backing, process: server };
}
