import { storeFailure } from "../rows.ts";

/** Runs work in the next shared transaction, and resolves once that is synced. */
export type Write = <Value>(work: () => Value) => Promise<Value>;

/** Runs a query, and turns its failure into the store's. */
export async function read<Value>(query: () => Value): Promise<Value> {
  try {
    return query();
  } catch (error) {
    throw storeFailure(error);
  }
}
