import { deadAfter, tick } from "./fleet.ts";
import { day } from "./service.ts";

export const start = Date.UTC(2030, 0, 1);
export const leaderless = { isServing: false, cluster: undefined, vitals: { leaderId: null } };

/** For each problem: its status, and what causes it. */
export const causes = {
  recovering: [
    "down",
    async ({ cluster, token }) => {
      await Promise.all(["a", "b", "c"].map((name) => cluster.beat(name, leaderless)));
      const nodes = [{ name: "a", peerUrls: ["http://a.example:2380"] }];
      await token.order("recovery", { id: "a".repeat(16), nodes, revisionFloor: 0 });
    },
  ],
  "snapshot-failing": [
    "degraded",
    ({ cluster }) => cluster.beat("b", { snapshots: { failure: "Access Denied" } }),
  ],
  "no-quorum": [
    "down",
    ({ cluster }) => Promise.all(["a", "b", "c"].map((name) => cluster.beat(name, leaderless))),
  ],
  alarm: ["down", ({ cluster }) => cluster.beat("b", { vitals: { alarms: ["NOSPACE"] } })],
  "second-cluster": [
    "degraded",
    ({ cluster }) => cluster.beat("x", { clusterId: "f00", cluster: undefined }),
  ],
  "member-dead": [
    "degraded",
    ({ service, cluster }) => service.pass(deadAfter).then(() => cluster.beatAll("a", "b")),
  ],
  "member-crash-looping": [
    "degraded",
    ({ cluster }) => cluster.beat("c", { ...leaderless, isRunning: false, crash: "panic" }),
  ],
  "member-silent": [
    "degraded",
    ({ service, cluster }) => service.pass(3 * tick).then(() => cluster.beatAll("a", "b")),
  ],
  "member-without-leader": ["degraded", ({ cluster }) => cluster.beat("c", leaderless)],
  "below-size": ["degraded", ({ token }) => token.order("resize", { size: 5 })],
  "healing-failing": [
    "degraded",
    ({ cluster }) => cluster.standBy("s", { failure: "etcdserver: unhealthy cluster" }),
  ],
  "learner-stuck": [
    "degraded",
    async ({ service, cluster }) => {
      cluster.members.push(cluster.memberOf("d", { isLearner: true }));
      await cluster.beatAll("a", "d");
      await service.pass(deadAfter);
      await cluster.beatAll("a", "b", "c", "d");
      cluster.members.pop();
    },
  ],
  "standby-cannot-join": [
    "degraded",
    ({ cluster }) => cluster.standBy("s", { obstacle: "it has etcd 3.4" }),
  ],
  "db-near-quota": ["degraded", ({ cluster }) => cluster.beat("a", { vitals: { dbSize: 8000 } })],
  "certificate-expiring": [
    "degraded",
    ({ cluster }) =>
      cluster.beat("a", { certificate: { file: "/a.pem", endsAt: start + day, warnAt: start } }),
  ],
  "mixed-versions": [
    "degraded",
    ({ cluster }) => cluster.beat("a", { vitals: { version: "3.5.9" } }),
  ],
};
