import { readFileSync } from "node:fs";
import { request } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext } from "node:tls";
import { issue } from "../../src/secret/issue.ts";
import { newSecret } from "../../src/secret/secret.ts";
import { makeCertificates } from "../support/certificates.ts";
import { etcdNodes } from "../support/etcd.ts";
import { musterWords } from "../support/muster.ts";
import { start } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";
import { cpuOf, report } from "./meter.ts";
import { muster } from "./servers.ts";

// etcd 3.7 has no `--discovery`.
const versions = (process.env.BENCH_ETCD ?? "3.4,3.6").split(",");
// etcd waits a random time before its first election.
const runs = Number(process.env.BENCH_RUNS ?? 15);

function isWritten(clientUrl, secureContext): Promise<boolean> {
  return new Promise((resolve) =>
    request(`${clientUrl}/v3/kv/put`, { method: "POST", agent: false, secureContext }, (answer) =>
      resolve(answer.resume().statusCode === 200),
    )
      .on("error", () => resolve(false))
      .end(JSON.stringify({ key: btoa("first"), value: btoa("write") })),
  );
}

/** Starts three nodes at once, and writes to the first until that is acknowledged. */
async function timeToWrite(service, version: string, { startNode, tls }) {
  const { url } = await service.newToken(3);
  const nodes = await etcdNodes(version, 3, { scheme: "https" });
  const secureContext = createSecureContext(tls);
  const begin = performance.now();
  const running = nodes.map((node) => startNode(node, url));
  while (!(await isWritten(nodes[0].clientUrl, secureContext))) {
    const ended = running.find(({ hasExited }) => hasExited);
    if (ended) throw new Error(ended.log);
    await sleep(20);
  }
  const seconds = (performance.now() - begin) / 1000;
  const cpu = cpuOf(running.map(({ pid }) => pid)) / 1e6;
  await Promise.all(running.map((each) => each.kill()));
  return { seconds, cpu };
}

async function plainEtcd() {
  const files = await makeCertificates();
  const [ca, cert, key] = [files.ca, files.cert, files.key].map((path) => readFileSync(path));
  const startNode = ({ version, name, dataDir, peerUrl, clientUrl }, url) =>
    start(pathOf(`etcd-${version}`), [
      ...["--name", name, "--data-dir", dataDir, "--discovery", url],
      ...["--listen-client-urls", clientUrl, "--advertise-client-urls", clientUrl],
      ...["--listen-peer-urls", peerUrl, "--initial-advertise-peer-urls", peerUrl],
      ...["--", "--peer-"].flatMap((side) => [
        ...[`${side}cert-file`, files.cert, `${side}key-file`, files.key],
        ...[`${side}trusted-ca-file`, files.ca, `${side}client-cert-auth`],
      ]),
    ]);
  return { startNode, tls: { ca, cert, key } };
}

async function agents() {
  const secret = newSecret();
  const endsAt = new Date(Date.now() + 86_400_000);
  const [program, ...words] = musterWords;
  const env = { MUSTER_SECRET: secret, RUNTIME_DIRECTORY: scratchDir() };
  const startNode = ({ version, name, dataDir, peerUrl, clientUrl }, url) =>
    start(
      program,
      [
        ...[...words, "run", url, "--name", name, "--data-dir", dataDir],
        ...["--peer-url", peerUrl, "--client-url", clientUrl, "--etcd", pathOf(`etcd-${version}`)],
      ],
      { env },
    );
  return { startNode, tls: await issue([secret], { side: "client", holder: "bench", endsAt }) };
}

for (const version of versions)
  testWith(`etcd-${version}`)(`three nodes of etcd ${version}`, async () => {
    const service = await muster();
    const sides = [
      { Nodes: "Plain etcd, with TLS and `--discovery`", ...(await plainEtcd()), results: [] },
      { Nodes: "Agents with a secret", ...(await agents()), results: [] },
    ];
    for (let run = 0; run < runs; run++)
      for (const side of sides) side.results.push(await timeToWrite(service, version, side));
    const rows = sides.map(({ Nodes, results }) => {
      const sorted = (field) => results.map((result) => result[field]).sort((a, b) => a - b);
      const [times, middle] = [sorted("seconds"), Math.floor(runs / 2)];
      return {
        ...{ Nodes, "Median s": times[middle], Least: times[0], Most: times.at(-1) },
        "CPU s": sorted("cpu")[middle],
      };
    });
    report(`From starting three nodes of etcd ${version} to the first write`, rows);
  });
