import { deriveMemberId } from "../etcd/ids.ts";
import type { TokenView } from "../tokens/view.ts";
import { evidenceOfView } from "./diagnose-token.ts";
import { blankSubject, type DirKind, noEvidence, type Subject } from "./evidence.ts";
import { judge } from "./judge.ts";
import { reportNode } from "./node-report.ts";
import type { Report } from "./report.ts";

/** All that check.sh sends of a data dir. */
export interface Glimpse {
  kind: DirKind;
  memberId?: string | undefined;
  clusterId?: string | undefined;
}

/** Judges a glimpse by the doctor's own rules. The token's record fills in the node's name and peers. */
export function judgeGlimpse({ kind, memberId, clusterId }: Glimpse, view: TokenView): Report {
  const lives = [{ clusterId: view.clusterId, members: view.founders }, ...view.lineage];
  const token = evidenceOfView(view);
  // A snapshot that was restored under this token has its old addresses, and ids derived anew.
  const restored = token.seeds
    .flatMap((seed) =>
      lives.flatMap(({ members }) =>
        members.map((member) => ({ ...member, id: deriveMemberId(member.peerUrls, seed) })),
      ),
    )
    .filter(({ id }) => id === memberId);
  const known = lives.find((life) => life.clusterId === clusterId)?.members ?? restored;
  const members = known.map(({ id, name, peerUrls }) => ({
    id: id ?? "",
    name,
    peerUrls,
    clientUrls: [],
    isLearner: false,
  }));
  const name = members.find(({ id }) => id === memberId)?.name ?? null;
  const subject: Subject = {
    ...blankSubject,
    kind,
    name,
    memberId: memberId ?? null,
    clusterId: clusterId ?? null,
    members,
  };
  const evidence = { ...noEvidence, token };
  const { reason, cluster } = judge(subject, evidence);
  return { nodes: [reportNode(reason, { subject, evidence, cluster })], findings: [] };
}
