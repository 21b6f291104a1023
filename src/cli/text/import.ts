import { escapePath } from "../../import/found.ts";
import type { ImportResult } from "../../import/send.ts";
import { paragraph, table } from "../../text/layout.ts";
import { sh } from "../../text/shell.ts";

/** How many tokens had each outcome. */
type ImportCounts = Record<ImportResult["outcome"], number>;

interface ReportOptions {
  service: string;
  dryRun: boolean;
  pin: boolean;
  listsAll: boolean;
}

// A whole store can share one doubt. Skipped tokens are always listed in full.
const examples = 5;

/** Counts the outcomes. */
export function countOutcomes(results: readonly ImportResult[]): ImportCounts {
  const counts = { imported: 0, present: 0, skipped: 0 };
  for (const { outcome } of results) counts[outcome]++;
  return counts;
}

function labelOf({ outcome, maySplit }: ImportResult): string {
  if (maySplit) return "DANGER, a cluster can split: ";
  return outcome === "skipped" ? "Skipped: " : "Note: ";
}

/** The tokens that share each remark, with the gravest last, where it is seen. */
function groupRemarks(results: readonly ImportResult[]): ImportResult[][] {
  const gravity = ({ outcome, maySplit }: ImportResult): number =>
    Number(outcome === "skipped") + Number(maySplit === true);
  const groups = new Map<string, ImportResult[]>();
  for (const result of results.toSorted((a, b) => gravity(a) - gravity(b))) {
    if (result.detail === undefined) continue;
    const remark = labelOf(result) + result.detail;
    const group = groups.get(remark) ?? [];
    group.push(result);
    groups.set(remark, group);
  }
  return [...groups.values()];
}

function remarkLines(group: readonly ImportResult[], service: string): string[] {
  const [first] = group;
  if (!first) return [];
  const shown = first.outcome === "skipped" ? group : group.slice(0, examples);
  const deletions = ["changed", "expired"].includes(first.code ?? "")
    ? group.map(({ path }) => sh`  muster token delete ${service + escapePath(path)}`.code)
    : [];
  return [
    ...paragraph("", `${labelOf(first)}${first.detail}.`),
    ...table(shown.map(({ from }) => ["", from])),
    ...(shown.length < group.length ? [`  and ${group.length - shown.length} more`] : []),
    ...(deletions.length > 0 ? ["Run this, and then the import again:", ...deletions] : []),
    "",
  ];
}

/** The report of an import. `listsAll` also names the tokens that need no remark. */
export function importLines(
  results: readonly ImportResult[],
  { service, dryRun, pin, listsAll }: ReportOptions,
): string[] {
  const { imported, present, skipped } = countOutcomes(results);
  const words = { imported: dryRun ? "to import" : "imported", present: "already there" };
  const rows = results.flatMap(({ outcome, state, from }) =>
    listsAll && outcome !== "skipped" ? [[words[outcome], state ?? "", from]] : [],
  );
  const splits = results.filter(({ maySplit }) => maySplit).length;
  const unformed = results.filter(
    ({ outcome, state }) => outcome === "imported" && state !== "complete",
  ).length;
  const expiry = `Note: tokens expire at Muster, and by default those that have not formed (${unformed} here) after a week without use. To keep their URLs working, import with --pin.`;
  return [
    ...(rows.length > 0 ? [...table(rows), ""] : []),
    ...(unformed > 0 && !pin ? [...paragraph("", expiry), ""] : []),
    ...groupRemarks(results).flatMap((group) => remarkLines(group, service)),
    `${imported} ${words.imported}, ${present} ${words.present}, ${skipped} skipped.${dryRun ? " This was a dry run, and changed nothing." : ""}`,
    ...(splits > 0
      ? [`Do not send nodes to Muster yet: ${splits} of these can split a cluster.`]
      : []),
  ];
}
