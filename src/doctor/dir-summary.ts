import type { Report } from "../api/diagnosis.ts";
import { tokenNameOf } from "../api/token-url.ts";
import type { TokenView } from "../api/token-view.ts";
import { deriveMemberId } from "../etcd/ids.ts";
import { asMember } from "../etcd/member.ts";
import {
  blankSubject,
  type DirKind,
  evidenceOfView,
  noEvidence,
  type Subject,
} from "./evidence.ts";
import { judge } from "./judge/judge.ts";
import { reportNode } from "./report/node-report.ts";

/** All that check.sh sends of a data dir. */
export interface DirSummary {
  kind: DirKind;
  memberId?: string | undefined;
  clusterId?: string | undefined;
  /** etcd holds it. */
  running?: boolean | undefined;
  /** When its oldest WAL file was made, or else last written, in Unix seconds. */
  madeAt?: number | undefined;
  /** From an agent's record. */
  lifeId?: string | undefined;
}

/** Judges a summary by the doctor's own rules. The token's record fills in the node's name and peers. */
export function judgeDirSummary(summary: DirSummary, view: TokenView): Report {
  const { kind, memberId, clusterId = null, running = null, madeAt, lifeId } = summary;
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
  const members = known.map(asMember);
  const name = members.find(({ id }) => id === memberId)?.name ?? null;
  const subject: Subject = {
    ...blankSubject,
    kind,
    name,
    memberId: memberId ?? null,
    clusterId,
    members,
    running,
    record:
      lifeId === undefined ? null : { token: tokenNameOf(view.url), life: 0, lifeId, clusterId },
    existedAt: madeAt === undefined ? null : madeAt * 1000,
  };
  const evidence = { ...noEvidence, token };
  const { reason, cluster } = judge(subject, evidence);
  return { nodes: [reportNode(reason, { subject, evidence, cluster })], findings: [] };
}
