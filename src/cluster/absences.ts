import { agentOf } from "../discovery/entries/presence.ts";
import type { Absence, Token } from "../discovery/token.ts";
import { hasStarted } from "../etcd/member.ts";

/** The timeline's warnings for a founder that was, or may have been, missing when its token filled. */
export const absenceWarnings = {
  sure: "it had stopped waiting when the token filled, so the cluster starts without it",
  shared:
    "it, or another node at its address, had stopped waiting when the token filled, so the cluster starts short of a member",
} as const;

/** The absences, less the nodes that are accounted for. */
export function withoutSeen(
  absences: readonly Absence[],
  isSeen: (key: string) => boolean,
): Absence[] {
  return absences
    .map(({ keys, missing }) => ({
      keys: keys.filter((key) => !isSeen(key)),
      missing: missing - keys.filter(isSeen).length,
    }))
    .filter(({ missing }) => missing > 0);
}

/** The founders that had stopped waiting when the token filled, and of which nothing has been heard since. */
export function missingFounders(token: Token): Absence[] {
  const { founding, crew, entries } = token;
  if (!founding?.absences) return [];
  return withoutSeen(founding.absences, (key) => {
    const founder = founding.entries.find((entry) => entry.key === key);
    // Whoever rewrote or deleted its entry has seen to it.
    if (!founder || !entries.some(({ revision }) => revision === founder.revision)) return true;
    const isAwaited = crew?.roster?.members.some((each) => each.id === key && !hasStarted(each));
    return isAwaited === false || (agentOf(token, founder)?.seenAt ?? 0) > founding.at;
  });
}
