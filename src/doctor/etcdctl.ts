import type { LiveCluster } from "../etcd/live/survey.ts";
import { type Code, sh, variable, type Word } from "./shell.ts";

/** Whether a version such as `3.5.2` is at least 3.`minor`. An unknown one is taken for current. */
export function isAtLeast(version: string | null | undefined, minor: number): boolean {
  const [major = 3, actual = minor] = version?.split(".").map(Number) ?? [];
  return major > 3 || (major === 3 && actual >= minor);
}

/** etcdctl, aimed at these client URLs. Before 3.4 it must be told to speak v3, and from 3.6 it warns if it is. */
export function etcdctl(
  endpoints: readonly string[],
  flags: readonly string[],
  version?: string | null,
): Code {
  const target: Word = endpoints.length > 0 ? endpoints.join(",") : variable("ENDPOINTS");
  const api = isAtLeast(version, 4) ? [] : sh`ETCDCTL_API=3`;
  return sh`${[api, "etcdctl", sh`--endpoints=${target}`, flags]}`;
}

/** etcdctl, aimed at the voters of a live cluster, since a learner refuses most calls. */
export function etcdctlFor(
  cluster: LiveCluster | undefined,
  flags: readonly string[],
  except?: string | null,
): Code {
  const isVoter = (id: string): boolean =>
    cluster?.members.some((member) => member.id === id && !member.isLearner) ?? false;
  const voters = cluster?.nodes.filter(({ memberId }) => isVoter(memberId)) ?? [];
  const others = voters.filter(({ memberId }) => memberId !== except);
  return etcdctl(
    (others.length > 0 ? others : voters).map(({ url }) => url),
    flags,
    cluster?.nodes[0]?.version,
  );
}

/** Repeats a command for up to a minute. etcd refuses a membership change until every voter has been connected for 5 s. */
export function retried(command: Code): Code {
  return sh`(n=0; until ${command}; do n=$((n + 1)); [ $n -lt 60 ] || exit 1; sleep 1; done)`;
}

/** The id of the member at a peer URL, looked up when the command runs, since etcd picks it at random. */
export function idAt(control: Code, peerUrl: Word): Code {
  return sh`"$(${control} member list | grep -F -e ${peerUrl}, | cut -d, -f1)"`;
}

/** `member add`, as a learner where etcd has them, so that a node that fails to start cannot cost the quorum. */
export function memberAdd(control: Code, name: Word, peerUrls: Word, asLearner: boolean): Code {
  return sh`${control} member add ${[asLearner ? "--learner" : [], sh`--peer-urls=${peerUrls}`]} -- ${name}`;
}
