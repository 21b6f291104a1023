import { compareVersions, shortVersion } from "../etcd/version.ts";
import type { HealthView, MemberHealthView } from "./health-view.ts";

/** Stands for the version of an agent that is too old to report one. It sorts before every other. */
export const unreportedAgentVersion = "<0.2.0";

/** The programs of a node. */
export const nodePrograms = ["etcd", "agent"] as const;
export type NodeProgram = (typeof nodePrograms)[number];

/** The versions that are in use, the oldest first. */
export type Versions = Record<NodeProgram, string[]>;

function inOrder(versions: readonly (string | null | undefined)[]): string[] {
  return [...new Set(versions.flatMap((version) => version || []))].sort(compareVersions);
}

/** The nodes whose versions count. A dead member is listed until it is replaced, however long ago it went. */
export function livingNodes(nodes: readonly MemberHealthView[]): MemberHealthView[] {
  return nodes.filter(({ state }) => state !== "dead");
}

/** The versions of a cluster's nodes, if any is known. */
export function versionsOf(nodes: readonly MemberHealthView[]): Versions | undefined {
  const living = livingNodes(nodes);
  const etcd = inOrder(living.map(({ version }) => version));
  const agent = inOrder(living.map(({ agentVersion }) => agentVersion));
  return etcd.length + agent.length > 0 ? { etcd, agent } : undefined;
}

/** The newest version of each program among some clusters. */
export type NewestVersions = Record<NodeProgram, string | undefined>;

/** Finds those. */
export function newestVersions(tokens: readonly { health: HealthView }[]): NewestVersions {
  const newest = (program: NodeProgram): string | undefined =>
    inOrder(tokens.map(({ health }) => health.versions?.[program].at(-1))).at(-1);
  return { etcd: newest("etcd"), agent: newest("agent") };
}

/** A cluster's oldest and newest version of one program, for a list. */
export interface ListedVersions {
  text: string;
  isBehind: boolean;
}

/** What a list says of its mark. */
export const behindMeans =
  "Behind: some node is older than the newest in this list, or too old to tell its version.";

/** A cluster's cells in a list: etcd's, and then the agent's. */
export function listVersions(
  { versions }: HealthView,
  newest: NewestVersions,
): (ListedVersions | undefined)[] {
  return nodePrograms.map((program) => {
    const [oldest, ...later] = versions?.[program] ?? [];
    if (oldest === undefined) return undefined;
    return {
      text: [oldest, ...later.slice(-1)].map(shortVersion).join(later.length > 1 ? ".." : ","),
      isBehind:
        oldest === unreportedAgentVersion || compareVersions(oldest, newest[program] ?? oldest) < 0,
    };
  });
}
