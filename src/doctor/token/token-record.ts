import { presentMembers } from "../../api/present-members.ts";
import type { EventView, TokenView } from "../../api/token-view.ts";
import type { Absence } from "../../discovery/token.ts";

/** What the service knows without looking at any node. */
export interface TokenRecord {
  view: TokenView;
  timeline: EventView[];
  /** Watches that are open on it. */
  watchers: number;
  /** The nodes that have stopped waiting, or had when it filled. */
  absences?: Absence[];
}

/** The timeline since the last reset or recovery. */
export function eventsOfThisLife({ timeline, view }: TokenRecord): EventView[] {
  const recoveredAt = view.lineage.find(({ recoveryId }) => recoveryId)?.endedAt ?? "";
  return timeline
    .slice(timeline.findLastIndex(({ kind }) => kind === "reset") + 1)
    .filter(({ at }) => at >= recoveredAt);
}

/** Whether the token's cluster has no place left for another node. */
export function isWhole(view: TokenView): boolean {
  return view.state === "complete" && presentMembers(view).length >= view.targetSize;
}
