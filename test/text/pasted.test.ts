import { expect } from "vitest";
import { viewHealth } from "../../src/api/show-health.ts";
import { problemLines } from "../../src/cli/text/health.ts";
import { healthOf } from "../../src/cluster/health/health.ts";
import { assessProbes } from "../../src/cluster/health/probed.ts";
import { everyProblemCode, noticeCodes } from "../../src/cluster/health/problems.ts";
import { dirFlagsOf } from "../../src/operations/shell/site.ts";
import { maskAll } from "../../src/text/mask.ts";
import { sh } from "../../src/text/shell.ts";
import { causes } from "../support/causes.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { liveCluster, member, peerProbes } from "../support/made-up.ts";
import { oddNames, paste } from "../support/paste.ts";
import { testWith } from "../support/programs.ts";
import { startService } from "../support/service.ts";

const withZsh = testWith("zsh");
const url = "http://muster/v2/keys/it's(a)!token";
const mark = (name) => ({ term: 2, index: 5, secret: name.repeat(16) });

const noticeCauses = {
  unprotected: () => {},
  async "zones-uneven"({ cluster }) {
    for (const name of ["a", "b", "c"]) await cluster.beat(name, { zone: "z1" });
    await cluster.standBy("s", { zone: "z2" });
    await cluster.standBy("d", { zone: "z3" });
  },
  "snapshot-damaged": ({ cluster }) => cluster.beat("a", { snapshots: { damaged: "/a.pem" } }),
  "snapshots-skipped": ({ cluster }) =>
    cluster.beat("a", { snapshots: { isLocal: true, failure: "/a.pem" } }),
  async "snapshot-stores-differ"({ cluster }) {
    await cluster.beat("a", { shared: { snapshotTo: "/a.pem" }, mark: mark("a") });
    await cluster.beat("b", { shared: {}, mark: mark("b") });
  },
  "snapshots-local-only": ({ cluster }) => cluster.beat("a", { snapshots: { isLocal: true } }),
};

/** The same facts with odd text in each node's name, zone, client URL and file. */
const withOddText = (facts, odd) =>
  maskAll(facts, (text) =>
    /^([a-dsx]|z\d|\/a\.pem|http:.*:2379)$/.test(text) ? odd + text + odd : text,
  );

function probed() {
  const members = [member("a"), member("b"), member("c"), member("d", { name: "a" })];
  const cluster = liveCluster(members, members.slice(0, 2));
  for (const node of cluster.nodes) Object.assign(node, { clusterId: "c1", dbSize: 9, dbQuota: 8 });
  return {
    clusters: [cluster],
    probes: peerProbes(members.slice(2), "refused"),
    certificateFaults: { "http://a:2379": "has ended" },
    gateways: { "http://b:2379": { state: "fails", lacksClientAuth: true } },
  };
}

withZsh("a quoted word reaches its program as it is", () => {
  const words = [...oddNames, "", "a:=sh", "\x1b1%s", "\n"];
  expect(paste(words.map((word) => sh`muster ${word}`.code))).toEqual(
    words.map((word) => ["muster", word]),
  );
  const { code } = sh`muster ${dirFlagsOf({})}`;
  expect(paste([`DATA_DIR=d WAL_DIR='a b'; ${code}`, `WAL_DIR=; ${code}`])).toEqual([
    ["muster", "--data-dir", "d", "--wal-dir", "a b"],
    ["muster", "--data-dir", "d"],
  ]);
});

withZsh(
  "the command of every problem and notice runs as printed, and does nothing else",
  async () => {
    const service = await startService();
    const judges = [
      (odd) => assessProbes(withOddText(probed(), odd), { clusterId: "c1", members: [] }).health,
    ];
    const ofProblems = Object.values(causes).map(([, cause]) => cause);
    for (const cause of [...ofProblems, ...Object.values(noticeCauses)]) {
      const token = await service.newToken(3);
      await cause({ service, token, cluster: await madeUpCluster(token) });
      const [records, moment] = [await service.stored(token), service.registry.moment()];
      judges.push((odd) => healthOf(withOddText(records, odd), moment));
    }
    const healths = oddNames.flatMap((odd) => judges.map((judge) => viewHealth(judge(odd))));
    const all = healths.flatMap(({ problems, notices }) => [...problems, ...notices]);
    expect(new Set(all.map(({ code }) => code))).toEqual(
      new Set([...everyProblemCode, ...noticeCodes]),
    );
    const printed = healths.flatMap((health) => problemLines(health, url));
    const commands = printed.filter((line) => line.startsWith("  $ ")).map((line) => line.slice(4));
    const distinct = [...new Set([...commands, ...all.map(({ next }) => next)])];
    const calls = paste(distinct);
    expect(calls.length).toBeGreaterThanOrEqual(distinct.length);
    expect(calls.flat()).not.toContain("#");
    for (const odd of oddNames) {
      expect(calls).toContainEqual(["muster", "drain", url, "--name", `${odd}a${odd}`]);
      expect(
        calls.filter(([program]) => program === "openssl").map((call) => call.at(-1)),
      ).toContain(`${odd}/a.pem${odd}`);
    }
  },
);
