import { afterRestore } from "../discovery/entries/history.ts";
import { logLabel } from "../discovery/paths.ts";
import { Refusal } from "../discovery/refusal.ts";
import type { Token } from "../discovery/token.ts";
import type { Store } from "./store.ts";

/** How many rows are copied at a time. */
export const batchSize = 500;

/** How many tokens were added and how many were there already, and what could not be as it was. */
export interface Merged {
  restored: number;
  kept: number;
  warnings: string[];
}

/** Adds the tokens that a store lacks. One whose name another has there comes without it. */
export async function addMissingTokens(store: Store, tokens: readonly Token[]): Promise<Merged> {
  const warnings: string[] = [];
  const add = async (token: Token): Promise<boolean> =>
    (
      await store.update(token.name, (existing) =>
        existing ? { result: false } : { result: true, token },
      )
    ).result === true;
  const results = await Promise.all(
    tokens.map((token) =>
      add(token).catch((error: unknown) => {
        if (!(error instanceof Refusal && error.code === "name-taken")) throw error;
        const { alias, ...unnamed } = token;
        warnings.push(
          `token ${logLabel(token)} has lost its name, as another is named ${alias} here`,
        );
        return add(unnamed);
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
  for (let after: string | undefined = ""; after !== undefined; ) {
    const tokens: Token[] = await source.search("", undefined, after, batchSize);
    const added = await addMissingTokens(
      target,
      tokens.map((token) => afterRestore(token, Date.now())),
    );
    totals.restored += added.restored;
    totals.kept += added.kept;
    totals.warnings.push(...added.warnings);
    after = tokens.at(-1)?.name;
  }
  let events = await source.audit.list({}, undefined, batchSize);
  for (; events.length > 0; events = await source.audit.list({}, events.at(-1)?.id, batchSize))
    await target.audit.addMissing(events);
  return totals;
}
