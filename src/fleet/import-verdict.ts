import * as z from "zod";
import { digestOf } from "../discovery/import/build.ts";
import { tokenStates } from "../discovery/states.ts";
import { listedEntries, stateOf, type Token } from "../discovery/token.ts";
import type { Records } from "./records.ts";
import { isSameName, labelPairs } from "./tags.ts";

/** What became of one token of an import. */
export const verdictSchema = z.object({
  outcome: z.enum(["imported", "present", "skipped"]),
  state: z.enum(tokenStates).nullable().describe("At this service"),
  code: z.string().optional().describe("Why it was skipped, or what is doubtful about it"),
  detail: z.string().optional(),
  maySplit: z
    .boolean()
    .optional()
    .describe("Nodes have registered at the old server that this service does not know"),
});
export type ImportVerdict = z.infer<typeof verdictSchema>;

function doubtAbout(token: Token): Pick<ImportVerdict, "code" | "detail"> {
  if (token.founding?.clusterId === null) {
    return {
      code: "cluster-unknown",
      detail:
        "its entries do not tell its cluster's id, as when a script has replaced a founder. Before you start agents on it, record the cluster with `muster token adopt`",
    };
  }
  const entries = token.founding?.entries ?? listedEntries(token);
  if (entries.length === 0 || entries.some(({ seed }) => seed !== undefined)) return {};
  return {
    code: "untraced",
    detail:
      "no node's id derives from this URL, so the ids are taken as they are. If the nodes know the old server by another name, give that as --old-host",
  };
}

/** A token that is there already does not get all that a later run asks for. */
function findUnapplied(wanted: Records, existing: Records): Pick<ImportVerdict, "code" | "detail"> {
  const labels = labelPairs(existing.tags.labels);
  const lacking = [
    wanted.token.pinned && !existing.token.pinned && "pin",
    wanted.tags.owner && !isSameName(wanted.tags.owner, existing.tags.owner) && "owner",
    labelPairs(wanted.tags.labels).some((pair) => !labels.includes(pair)) && "labels",
  ].filter(Boolean);
  if (lacking.length === 0 || existing.token.tombstone) return {};
  return {
    code: "not-applied",
    detail: `it was there already, so it has not got this run's ${lacking.join(" or ")}. Its team or the admin can change it with \`muster token edit\` and \`muster token pin\``,
  };
}

function summarise(token: Token): string {
  const state = stateOf(token);
  return `${state}, ${listedEntries(token).length} of ${token.size} registered`;
}

/** Judges the token that an import has built against the one that has its id, which always stays. */
export function judgeImport(built: Records, stored: Records | undefined): ImportVerdict {
  const wanted = built.token;
  if (!stored) return { outcome: "imported", state: stateOf(wanted), ...doubtAbout(wanted) };
  const existing = stored.token;
  const state = stateOf(existing);
  if (state === "expired") {
    const detail = "it has expired at Muster. Delete it there, and import it again";
    return { outcome: "skipped", state, code: "expired", detail };
  }
  const digest = digestOf(existing);
  if (wanted.importDigest === existing.importDigest || wanted.importDigest === digest)
    return { outcome: "present", state, ...findUnapplied(built, stored) };

  const known = new Set(existing.entries.map(({ key }) => key));
  const hasUnknownNodes = listedEntries(wanted).some(
    ({ key, overflow }) => !overflow && !known.has(key),
  );
  const isUntouched =
    digest === existing.importDigest && !existing.tombstone && !stored.cluster.hadAgents;
  const wasFormed = existing.founding?.adopted === true;
  const maySplit = hasUnknownNodes && !wasFormed && !existing.tombstone;
  const skip = (code: string, what: string, wayOut: string): ImportVerdict => ({
    ...{ outcome: "skipped", state, code, maySplit },
    detail: `${what} (there: ${summarise(wanted)}; at Muster: ${summarise(existing)}). ${wayOut}`,
  });
  if (isUntouched) {
    const risk = maySplit ? "New nodes would found a second cluster on Muster's copy. " : "";
    return skip(
      "changed",
      "it has changed at the old server since it was imported",
      `${risk}Delete Muster's copy, and import it again`,
    );
  }
  return skip(
    existing.importDigest === undefined ? "name-taken" : "changed-on-both",
    existing.importDigest === undefined
      ? "Muster has another token of this name"
      : "it has changed at both servers since it was imported",
    "Start no more nodes on it until `muster doctor` has shown which cluster each is in. If the old server's is the one to keep, stop the nodes that registered at Muster, delete Muster's token, and import it again",
  );
}
