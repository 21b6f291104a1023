import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { tlsUrlBeside } from "../../src/etcd/listen.ts";
import { newSecret } from "../../src/secret/secret.ts";
import { rosterIs, startAgent } from "./agents.ts";
import { etcdNodes } from "./etcd.ts";
import { musterWords, serve } from "./muster.ts";
import { output, until } from "./processes.ts";
import { freePort, scratchDir } from "./scratch.ts";
import { hour, wrongClock } from "./wrong-clock.ts";

/** Three members under agents, as an operator runs them with a secret. A plain one has none at first. */
export async function operatedCluster(version, { isPlain = false, deadAfter = "30s" } = {}) {
  const token = await (await serve()).newToken(3);
  const nodes = await etcdNodes(version, 3, { scheme: isPlain ? "http" : "https" });
  // While a cluster is secured, etcd 3.4 serves TLS on the port below.
  for (const node of isPlain ? nodes : []) {
    await freePort();
    node.clientUrl = `http://127.0.0.1:${await freePort()}`;
  }
  const [clock, folder] = [wrongClock(), scratchDir()];
  const variables = () => ({ MUSTER_SECRET: cluster.secrets });
  const command = (...words) =>
    output(musterWords[0], [...musterWords.slice(1), ...words], { env: variables() });
  const run = (node) => {
    node.env = { ...clock.env, ...variables(), RUNTIME_DIRECTORY: folder };
    startAgent(node, token.url, ["--dead-after", deadAfter]);
  };
  const rootFile = (name) => join(folder, "root", name);
  const servedSerial = async ({ clientUrl }) => {
    const [ca, cert, key] = ["ca.crt", "root.crt", "root.key"].map((name) =>
      readFileSync(rootFile(name)),
    );
    const socket = connect({ host: "127.0.0.1", port: new URL(clientUrl).port, ca, cert, key });
    await once(socket, "secureConnect");
    const { serialNumber } = socket.getPeerCertificate();
    socket.destroy();
    return serialNumber;
  };
  const cluster = {
    ...{ token, nodes, run, command },
    secrets: isPlain ? undefined : newSecret(),
    /** Runs `muster cert`, and gives the settings that it prints. */
    async cert(name, out, ...flags) {
      const urls = (await command("endpoints", token.url)).trim().split(",");
      const both = urls.flatMap((url) => [tlsUrlBeside(url, `${version}.0`), url]);
      return command("cert", name, "--out", out, "--endpoints", both.join(), ...flags);
    },
    async becomeRoot() {
      await command("cert", "root", "--out", rootFile(""), "--user", "root");
      for (const node of nodes) {
        node.clientUrl = node.clientUrl.replace("http:", "https:");
        node.ctlFlags = [
          "--cacert",
          rootFile("ca.crt"),
          "--cert",
          rootFile("root.crt"),
          "--key",
          rootFile("root.key"),
        ];
      }
    },
    /** Moves the agents' clock on, until every member serves a new certificate. */
    async renew() {
      const before = await Promise.all(nodes.map(servedSerial));
      clock.set(clock.offset + 25 * hour);
      for (const [index, node] of nodes.entries())
        await until(async () => (await servedSerial(node)) !== before[index], "a renewal", 120_000);
    },
    async restartEach() {
      for (const node of nodes) {
        await command("drain", token.url, "--name", node.name);
        await node.process.stop();
        run(node);
        await until(async () => !(await token.show()).drain, `the return of ${node.name}`);
      }
    },
    secure: () => command("secure", token.url, "--key", token.key, "--yes"),
  };
  nodes.forEach(run);
  await rosterIs(token, nodes);
  if (!isPlain) await cluster.becomeRoot();
  return cluster;
}
