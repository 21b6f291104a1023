import type { Report } from "../../api/diagnosis.ts";
import { spokenNameOf } from "../../api/present-members.ts";
import type { Effect } from "../../api/preview.ts";
import type { TokenView } from "../../api/token-view.ts";
import { naturalOrder } from "../../etcd/natural-order.ts";
import type { Records } from "../../fleet/records.ts";
import { spokenList } from "../../text/list.ts";

/** A token as it is stored, and as it is shown. */
export interface Standing {
  records: Records;
  view: TokenView;
}

/** What an order makes of a token. */
export interface Change {
  before: Standing;
  /** The token to use from then on, which may be a successor. Null if it is deleted. */
  after: Standing | null;
  diagnose(records: Records): Report;
  now: number;
}

/** What follows from a change. */
export interface Consequences {
  effects: Effect[];
  dangers: Effect[];
}

/** An effect, if its condition holds. */
export function when(condition: unknown, code: Effect["code"], text: string): Effect[] {
  return condition ? [{ code, text }] : [];
}

/** An effect on some nodes, if there are any. */
export function about(
  some: readonly { name: string | null }[],
  code: Effect["code"],
  textOf: (names: string) => string,
): Effect[] {
  const nodes = some.map(spokenNameOf).sort(naturalOrder);
  return nodes.length > 0 ? [{ code, text: textOf(spokenList(nodes)), nodes }] : [];
}
