import { quote } from "../../text/shell.ts";
import { iso } from "../../text/time.ts";
import { isHeard, type StoredAgent } from "../agents/agent.ts";
import { findFailedSnapshots } from "./backups.ts";
import { isWorking } from "./members.ts";
import {
  aboutNode,
  asItWas,
  askDoctor,
  type Problem,
  type Situation,
  startNode,
} from "./problems.ts";

// The problems that only a node's own agent can tell.

function heardAgents({ members, standbys, now }: Situation): StoredAgent[] {
  return [
    ...members.flatMap(({ agent }) => (agent && isHeard(agent, now) ? agent : [])),
    ...standbys,
  ];
}

/** Nodes that serve another cluster with this token, or may run on an old copy. */
function findNodesApart(situation: Situation): Problem[] {
  const { cluster, now } = situation;
  const strays = cluster.strays.filter((stray) => isHeard(stray, now) && !stray.obstacle);
  return [
    ...strays.map(({ name, clusterId }) =>
      aboutNode(
        "second-cluster",
        name,
        `has this token, but serves cluster ${clusterId}, which the token does not stand for`,
      ),
    ),
    ...heardAgents(situation)
      .filter(({ activity }) => activity === "suspect")
      .map(({ name, detail }) =>
        aboutNode("second-cluster", name, `may be apart from the others: ${detail}`),
      ),
  ];
}

function findFailedHealing(situation: Situation): Problem[] {
  return heardAgents(situation).flatMap(({ name, zone, failure, denial }) => {
    if (denial) {
      const message = `has an agent that its etcd refuses, and that so can neither watch nor heal it: ${denial}`;
      return aboutNode(
        "healing-failing",
        name,
        message,
        startNode(
          situation,
          `on ${name}, ${asItWas} and with ETCDCTL_PASSWORD set; or give it root's client certificate in --cert, and never as etcd's own`,
          { zone, flags: "--user root" },
        ),
      );
    }
    const message = `keeps failing to change the membership: ${failure}`;
    return failure ? aboutNode("healing-failing", name, message, { next: askDoctor }) : [];
  });
}

function findUnfitStandbys({ standbys, members, cluster, now }: Situation): Problem[] {
  const servesAll = members.every(isWorking);
  const obstacleOf = ({ obstacle, crash, activity, detail }: StoredAgent): string | undefined =>
    obstacle ?? crash ?? (activity === "no-quorum" && servesAll ? detail : undefined);
  return [
    ...standbys.map((agent) => ({ name: agent.name, obstacle: obstacleOf(agent) })),
    ...cluster.strays.filter((stray) => isHeard(stray, now)),
  ].flatMap(({ name, obstacle }) =>
    obstacle
      ? aboutNode("standby-cannot-join", name, `is no standby to count on: ${obstacle}`)
      : [],
  );
}

function findEndingCertificates(situation: Situation): Problem[] {
  const { now } = situation;
  return heardAgents(situation).flatMap(({ name, certificate }) => {
    if (!certificate || now < certificate.warnAt) return [];
    const { file, endsAt } = certificate;
    const message = `has a certificate in ${file} that ${endsAt > now ? "ends" : "ended"} at ${iso(endsAt)}`;
    const next = `openssl x509 -noout -subject -enddate -in ${quote(file)}`;
    return aboutNode("certificate-expiring", name, message, {
      next,
      note: `on ${name}, and renew it`,
    });
  });
}

/** What agents say is wrong on their nodes. */
export function findAgentProblems(situation: Situation): Problem[] {
  return [
    findNodesApart,
    findFailedHealing,
    findUnfitStandbys,
    findFailedSnapshots,
    findEndingCertificates,
  ].flatMap((find) => find(situation));
}
