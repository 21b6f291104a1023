import type { EventView } from "./token-view.ts";

const outageLabels: Record<string, Record<string, string>> = {
  membership: { began: "death", ended: "back" },
  quorum: { began: "quorum lost", ended: "quorum back" },
  silence: { began: "contact lost", ended: "contact back" },
};

/** What a person sees an event as. A loss has a mark and capitals, which stand out without colour. */
export function labelOfEvent({ kind, outage }: EventView): string {
  const label = (outage && outageLabels[kind]?.[outage]) ?? kind;
  return outage === "began" ? `!! ${label.toUpperCase()}` : label;
}
