import type { Database, Statement } from "better-sqlite3";
import type { Store } from "../tokens/store.ts";
import { fromDocument, listStart, toCounts } from "./rows.ts";

type Lists = {
  [Name in "list" | "search" | "countByState"]: (
    ...query: Parameters<Store[Name]>
  ) => Awaited<ReturnType<Store[Name]>>;
};

// Up to this many tokens, scanning a state's index beats looking up every name with the prefix.
const rareState = 50_000;
const nameRange =
  "name >= max(:prefix, :after) AND name <> :after AND name < :prefix || char(1114111)";

/** The admin's queries. They block the event loop, so none may grow with the number of tokens. */
export function prepareLists(db: Database): Lists {
  const documents = (rest: string): Statement<unknown[], string> =>
    db.prepare<unknown[], string>(`SELECT document FROM tokens WHERE ${rest}`).pluck();
  const pages = {
    asc: documents("state = ? AND (changed_at, name) > (?, ?) ORDER BY changed_at, name LIMIT ?"),
    desc: documents(
      "state = ? AND (changed_at, name) < (?, ?) ORDER BY changed_at DESC, name DESC LIMIT ?",
    ),
  };
  const byName = documents(
    `${nameRange} AND (:state IS NULL OR state = :state) ORDER BY name LIMIT :limit`,
  );
  const byState = documents(
    `id IN (SELECT id FROM tokens INDEXED BY tokens_by_change WHERE state = :state AND ${nameRange} ORDER BY name LIMIT :limit) ORDER BY name`,
  );
  const counts = db.prepare<[], { state: string; count: number }>("SELECT * FROM token_counts");
  const countByState: Lists["countByState"] = () => toCounts(counts.all());
  return {
    countByState,
    list(state, order, after, limit): ReturnType<Lists["list"]> {
      const { changedAt, name } = after ?? listStart[order];
      return pages[order].all(state, changedAt, name, limit).map(fromDocument);
    },
    search(prefix, state, after, limit): ReturnType<Lists["search"]> {
      const statement = state && countByState()[state] <= rareState ? byState : byName;
      return statement.all({ prefix, state: state ?? null, after, limit }).map(fromDocument);
    },
  };
}
