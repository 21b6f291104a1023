import { setTimeout as sleep } from "node:timers/promises";
import type { Verdict } from "../../cluster/recovery/inquiry.ts";
import { setMark } from "../../snapshots/damage.ts";
import { withStore } from "../../snapshots/with-store.ts";
import type { NodeSettings } from "../settings/node.ts";
import { withOwnStore } from "./own-store.ts";
import { verifySnapshot } from "./trial.ts";

const restPerWork = 2;

/** An agent's side of `muster snapshot verify`. Whoever has the URL can ask, so it takes only what its store lists, and rests between two. */
export class SnapshotVerifier {
  readonly #etcdPath: string;
  readonly #signal: AbortSignal;
  #restsUntil = 0;

  constructor(etcdPath: string, signal: AbortSignal) {
    this.#etcdPath = etcdPath;
    this.#signal = signal;
  }

  /** It leaves the verdict in the store, for all agents to go by. */
  async verify(node: NodeSettings, name: string): Promise<Verdict> {
    const { snapshots, dataDir, version } = node;
    if (!snapshots) throw new Error("it has no store");
    const { location } = snapshots;
    const signal = this.#signal;
    await sleep(Math.max(this.#restsUntil - performance.now(), 0), undefined, { signal });
    const startedAt = performance.now();
    try {
      const listed = await withOwnStore(location, dataDir, (store) => store.list());
      const snapshot = listed.find((each) => each.name === name);
      if (!snapshot) throw new Error(`${name} is not in ${location}`);
      const verdict = await verifySnapshot(location, snapshot, {
        program: { path: this.#etcdPath, flags: [], env: process.env },
        beside: node,
        version,
        signal,
      });
      const isDamaged = verdict.damage !== undefined;
      // The verdict stands even if the store takes no mark.
      if (isDamaged !== (snapshot.isDamaged ?? false))
        await withStore(location, (store) => setMark(store, name, isDamaged, signal)).catch(
          () => {},
        );
      return verdict;
    } finally {
      this.#restsUntil = performance.now() + restPerWork * (performance.now() - startedAt);
    }
  }
}
