import type { AncestorView } from "./token-view.ts";

/** What ended an earlier life: `reset`, `rotation` or `recovery`. */
export function endOfLife({ endedBy, recoveryId }: AncestorView): string {
  return recoveryId ? "recovery" : endedBy;
}
