import { storeFailure } from "../failure.ts";
import type { SqliteFile } from "./file.ts";
import { isDiskFull } from "./reserve.ts";

/** One write. */
export interface Job {
  /** Runs inside the shared transaction, maybe more than once, and returns how to answer once that is synced. */
  run(): () => void;
  reject(error: unknown): void;
  /** Its last run has deleted a token. */
  isDelete?: boolean;
}

/** Returns how to commit jobs together. `onUndo` is told of each rollback, and `onFailure` of each job that fails by it. */
export function prepareCommits(
  { db, reserve }: SqliteFile,
  { onUndo, onFailure }: { onUndo(): void; onFailure(): void },
): (jobs: Job[]) => void {
  const runAll = db.transaction((jobs: Job[]) => {
    const answers = jobs.map((job) => job.run());
    reserve.cover();
    return answers;
  });
  const fail = (jobs: Job[], error: unknown): void => {
    onFailure();
    for (const job of jobs) job.reject(storeFailure(error));
  };
  // Inside a transaction, this is a savepoint.
  const runInPlace = db.transaction((job: Job, full: unknown) => {
    const size = reserve.size();
    const answer = job.run();
    if (reserve.size() > size && !job.isDelete) throw full;
    return answer;
  });
  const runAllInPlace = db.transaction((jobs: Job[], full: unknown) =>
    jobs.map((job) => {
      try {
        return runInPlace(job, full);
      } catch (error) {
        if (error !== full) throw error;
        onUndo();
        return () => fail([job], full);
      }
    }),
  );

  /** On a full disk the reserve serves deletes, and the writes that fit in the pages which those have freed. */
  function commitFromReserve(jobs: Job[], full: unknown, part: "some" | "all"): void {
    try {
      for (const answer of reserve.spend(part, () => runAllInPlace.immediate(jobs, full))) answer();
    } catch (error) {
      onUndo();
      const half = Math.floor(jobs.length / 2);
      const retries =
        part === "some" ? [jobs] : half > 0 ? [jobs.slice(0, half), jobs.slice(half)] : [];
      if (retries.length === 0 || !isDiskFull(error)) fail(jobs, error);
      else for (const some of retries) commitFromReserve(some, full, "all");
    }
  }

  return (jobs) => {
    try {
      for (const answer of runAll.immediate(jobs)) answer();
    } catch (error) {
      onUndo();
      if (isDiskFull(error)) commitFromReserve(jobs, error, "some");
      else fail(jobs, error);
    }
  };
}
