import { afterRestore } from "../discovery/entries/history.ts";
import { logLabel } from "../discovery/paths.ts";
import { Refusal } from "../discovery/refusal.ts";
import type { Records } from "../fleet/records.ts";
import { batchesOf } from "./finders.ts";
import { batchSize } from "./sql.ts";
import type { Store } from "./store.ts";

/** How many tokens were added and how many were there already, and what could not be as it was. */
export interface Merged {
  restored: number;
  kept: number;
  warnings: string[];
}

/** Adds the tokens that a store lacks. One whose name another has there comes without it. */
export async function addMissingTokens(store: Store, tokens: readonly Records[]): Promise<Merged> {
  const warnings: string[] = [];
  const add = async (records: Records): Promise<boolean> =>
    (
      await store.update(records.token.id, (existing) =>
        existing ? { result: false } : { result: true, records },
      )
    ).result;
  const results = await Promise.all(
    tokens.map((records) =>
      add(records).catch((error: unknown) => {
        if (!(error instanceof Refusal && error.code === "name-taken")) throw error;
        const { name, ...unnamed } = records.tags;
        warnings.push(
          `token ${logLabel(records.token)} has lost its name, as another is named ${name} here`,
        );
        return add({ ...records, tags: unnamed });
      }),
    ),
  );
  const restored = results.filter(Boolean).length;
  return { restored, kept: tokens.length - restored, warnings };
}

/** Adds to one store the tokens, team keys and audit events of another. */
export async function merge(source: Store, target: Store): Promise<Merged> {
  const totals: Merged = { restored: 0, kept: 0, warnings: [] };
  for (const key of await source.keys.list()) {
    // An older copy of a key that has leaked since must not stay valid.
    if (key.revokedAt !== null) await target.keys.revoke(key.hash, key.revokedAt);
    if (!(await target.keys.add(key)) && !(await target.keys.find(key.hash)))
      totals.warnings.push(`the key of ${key.name} was left out, as that team has another here`);
  }
  for await (const hits of batchesOf(source, { by: "id", prefix: "" }, { limit: batchSize })) {
    const added = await addMissingTokens(
      target,
      hits.map(({ records }) => ({ ...records, token: afterRestore(records.token, Date.now()) })),
    );
    totals.restored += added.restored;
    totals.kept += added.kept;
    totals.warnings.push(...added.warnings);
  }
  let events = await source.audit.list({}, undefined, batchSize);
  for (; events.length > 0; events = await source.audit.list({}, events.at(-1)?.id, batchSize))
    await target.audit.addMissing(events);
  return totals;
}
