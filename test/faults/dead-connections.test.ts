import { expect, onTestFinished, vi } from "vitest";
import { patience } from "../../src/store/postgres/connection.ts";
import { createPool } from "../../src/store/postgres/pool.ts";
import { emptyDatabase } from "../support/database.ts";
import { testWith } from "../support/programs.ts";
import { createLink } from "./link.ts";

testWith("postgres")(
  "one time-out rids a pool of all the connections that died silently",
  async () => {
    const link = await createLink(await emptyDatabase("postgres"));
    const pool = createPool(link.url);
    onTestFinished(() => pool.end());
    const query = () => pool.query("SELECT 1 AS one", []).catch((error) => error);
    await Promise.all(Array.from({ length: 4 }, query));
    link.abandon();

    vi.useFakeTimers({ toFake: ["setTimeout"] });
    const first = query();
    await new Promise(setImmediate);
    vi.advanceTimersByTime(patience).useRealTimers();
    expect(await first).toMatchObject({ message: "Query read timeout" });
    expect(await query()).toMatchObject({ rows: [{ one: 1 }] });
  },
);
