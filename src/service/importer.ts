import { withForkedLife } from "../cluster/agents/marks.ts";
import { noCluster } from "../cluster/cluster.ts";
import { importToken } from "../discovery/import/build.ts";
import type { OldToken } from "../discovery/import/old-token.ts";
import { setPinned } from "../discovery/lifecycle.ts";
import { randomId } from "../discovery/paths.ts";
import type { Moment } from "../discovery/policy.ts";
import { Refusal } from "../discovery/refusal.ts";
import { type Author, auditOf } from "../fleet/audit.ts";
import { type ImportVerdict, judgeImport } from "../fleet/import-verdict.ts";
import { type KeyHolder, mayManage } from "../fleet/keyring.ts";
import { newReadId } from "../fleet/read-url.ts";
import type { Changes, Records } from "../fleet/records.ts";
import type { Tags } from "../fleet/tags.ts";
import type { Mint } from "./mint.ts";
import type { Registry } from "./registry.ts";

/** Who imports, and what every token gets. */
export interface ImportOrder {
  author: Author;
  holder: KeyHolder;
  tags: Tags;
  pin: boolean;
  dryRun: boolean;
}

/** What an import works with. */
export interface ImportParts {
  registry: Registry;
  mint: Mint;
}

/** A verdict, or a token that needs a write. */
type Step = ImportVerdict | { wanted: Records };

// A booting node's write waits behind no more than these.
const writesAtOnce = 25;

/** A refusal of one token. The database's failure has a cause, and ends the whole batch. */
function skipFor(error: unknown): ImportVerdict {
  if (!(error instanceof Refusal) || error.cause !== undefined) throw error;
  const code = error.code === "unavailable" ? "full" : "invalid";
  return { outcome: "skipped", state: null, code, detail: error.message };
}

/** Stores a new token. Of one that is there it changes only the pin, which is often thought of after the first run. */
function takeIn(
  wanted: Records,
  existing: Records | undefined,
  { author, holder, pin }: ImportOrder,
  { now, policy }: Moment,
): Changes & { result: ImportVerdict } {
  const result = judgeImport(wanted, existing);
  if (!existing)
    return { ...wanted, result, audit: auditOf(wanted, undefined, "imported", author, now) };
  const { pinned, tombstone } = existing.token;
  if (
    !pin ||
    pinned ||
    tombstone ||
    result.outcome !== "present" ||
    !mayManage(holder, existing.tags)
  )
    return { result };
  const token = setPinned(existing.token, true, { source: author.source, now }, policy);
  return {
    token,
    result: judgeImport(wanted, { ...existing, token }),
    audit: auditOf({ token }, existing, "pinned", author, now),
  };
}

async function prepare(
  { registry, mint }: ImportParts,
  old: OldToken,
  order: ImportOrder,
): Promise<Step> {
  const moment = registry.moment();
  const built = importToken(old, randomId(), { source: order.author.source, now: moment.now });
  const wanted = {
    token: { ...built, pinned: built.pinned || order.pin },
    cluster: old.founding?.hasGoneBack
      ? { ...noCluster, forkedLifeIds: withForkedLife({ token: built, cluster: noCluster }) }
      : noCluster,
    tags: { ...order.tags, readId: newReadId(moment.now) },
  };
  const existing = await registry.store.get(built.id);
  const { result, token } = takeIn(wanted, existing, order, moment);
  if (order.dryRun) return result;
  // Its nodes still go to the old server, so nothing else keeps it from expiring.
  if (existing) registry.noteRead(existing.token);
  else await mint.reserveRoom();
  return token ? { wanted } : result;
}

async function store(
  registry: Registry,
  wanted: Records,
  order: ImportOrder,
): Promise<ImportVerdict> {
  const { result } = await registry.apply(wanted.token.id, (existing, moment) =>
    takeIn(wanted, existing, order, moment),
  );
  return result;
}

/** Stores each token whole, in a write of its own, unless its id is taken. The mint's rate does not apply. */
export async function importTokens(
  parts: ImportParts,
  tokens: readonly OldToken[],
  order: ImportOrder,
): Promise<ImportVerdict[]> {
  const verdicts: ImportVerdict[] = [];
  for (let start = 0; start < tokens.length; start += writesAtOnce) {
    const steps: Step[] = [];
    for (const old of tokens.slice(start, start + writesAtOnce))
      steps.push(await prepare(parts, old, order).catch(skipFor));
    const writes = steps.map((step) =>
      "wanted" in step ? store(parts.registry, step.wanted, order) : step,
    );
    verdicts.push(...(await Promise.all(writes)));
  }
  return verdicts;
}
