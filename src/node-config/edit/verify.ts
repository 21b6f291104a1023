import { isDeepStrictEqual } from "node:util";
import type { ConfigFault, NodeConfig } from "../node-config.ts";

/** What the reader makes of the files. The node is missing if an edit has broken them. */
export interface Reading {
  node: NodeConfig | undefined;
  others: NodeConfig[];
}

/** Faults of how something is written, rather than of what it says. */
const ofSyntax: ConfigFault["code"][] = [
  "config-unreadable",
  "config-ambiguous",
  "config-ignored-setting",
  "config-flag-and-variable",
  "config-stray-argument",
];

/** Whether an edit left the same node, and brought no new fault of syntax. */
export function isCleanEdit(before: NodeConfig, after: NodeConfig): boolean {
  const count = ({ faults }: NodeConfig, code: string): number =>
    faults.filter((fault) => fault.code === code).length;
  return (
    isDeepStrictEqual([before.runner, before.agentFlags], [after.runner, after.agentFlags]) &&
    ofSyntax.every((code) => count(after, code) <= count(before, code))
  );
}

/** Whether a setting is this very text, and not a variable that looks like it. Empty is absent. */
export function hasValue(
  { settings, unsettled }: NodeConfig,
  name: string,
  value: string,
): boolean {
  return (settings[name] ?? "") === value && !(unsettled.includes(name) && /[%$`]/.test(value));
}

/** Whether no setting but this one differs. */
export function changesOnly(name: string, before: NodeConfig, after: NodeConfig): boolean {
  const rest = ({ settings }: NodeConfig): object => ({ ...settings, [name]: "" });
  return isCleanEdit(before, after) && isDeepStrictEqual(rest(before), rest(after));
}

/** The other nodes that an edit would change. */
export function otherNodesChanged(before: Reading, after: Reading): NodeConfig[] {
  return before.others.filter((other, index) => {
    const now = after.others[index];
    return !now || !isCleanEdit(other, now) || !isDeepStrictEqual(other.settings, now.settings);
  });
}
