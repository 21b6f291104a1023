import { tokenNameOf } from "../../api/token-url.ts";
import { vitalsOf } from "../../cluster/agents/vitals.ts";
import type { Recovery, RecoveryFailure, RecoveryReport } from "../../cluster/recovery/recovery.ts";
import { randomKey } from "../../discovery/keys.ts";
import { type AlarmKind, isFull } from "../../etcd/alarms.ts";
import { planWipe } from "../../etcd/data-dir/change/move-aside.ts";
import { EtcdClient } from "../../etcd/live/client.ts";
import { executeUpkeep } from "../../operations/execute.ts";
import { clearAlarms } from "../../operations/recipes/alarms.ts";
import type { LocalNode, Program } from "../act/etcd-process.ts";
import { founderRecord } from "../decide/next-record.ts";
import type { Facts, Memory, RecoveryStep } from "../facts.ts";
import { short } from "../report/short.ts";
import { type NodeSettings, tokenClientOf } from "../settings/node.ts";
import { install, makeFolder, removeFolder } from "./folders.ts";
import { restoreFounder, UnusableSnapshot } from "./restore.ts";

interface Restoring {
  status: NonNullable<Memory["restoring"]>;
  stopper: AbortController;
  ended: Promise<void>;
}

type StepReport = Pick<RecoveryReport, "step"> & RecoveryFailure;

function report(node: NodeSettings, { id }: Recovery, outcome: StepReport): Promise<void> {
  return tokenClientOf(node).reportRecovery({
    id,
    name: node.name,
    peerUrls: node.peerUrls,
    ...outcome,
    failure: outcome.failure && short(outcome.failure),
  });
}

/** A dir that cannot be written or moved aside must end the recovery now, while that costs nothing. */
async function confirmStopped(
  { dataDir, walDir }: NodeSettings,
  { id }: Recovery,
): Promise<StepReport> {
  try {
    await makeFolder(dataDir, id);
    await planWipe(dataDir, walDir, Date.now());
    return { step: "stopped" };
  } catch (error) {
    const failure = `${(error as Error).message}. Mend that, or stop its agent to do without it`;
    return { step: "failed", failure };
  }
}

/** A db that is over this node's quota has no alarm until the first write. */
async function clearOwnAlarms(node: NodeSettings): Promise<void> {
  const status = await EtcdClient.use(node.clientUrls[0] ?? "", node.access, (client) =>
    client.status(),
  );
  const { alarms, dbSize, dbQuota } = vitalsOf(status, node.dbQuota);
  const kinds: AlarmKind[] = isFull(dbSize, dbQuota) ? [...alarms, "NOSPACE"] : alarms;
  await executeUpkeep(clearAlarms(kinds, [node]), node.access);
}

/** Carries out the steps of recoveries. The restore runs beside the agent's turns, so that heartbeats go on. */
export class RecoverySteps {
  readonly #program: Program;
  readonly #onRestored: () => void;
  #restoring: Restoring | undefined;
  /** The recovery whose alarms have been cleared. */
  #clearedId: string | undefined;

  constructor(program: Program, onRestored: () => void) {
    this.#program = program;
    this.#onRestored = onRestored;
  }

  get restoring(): Memory["restoring"] {
    return this.#restoring?.status;
  }

  /** Resolves to whether the next turn should follow at once. */
  async perform(step: RecoveryStep, facts: Facts, local: LocalNode): Promise<boolean> {
    const { node } = facts;
    const folderIds = facts.state === "stopped" ? facts.recoveryFolders.map(({ id }) => id) : [];
    switch (step.step) {
      case "wait":
        return false;
      case "restore":
        await this.#startRestoring(facts, step.recovery);
        return false;
      case "object":
        await report(node, step.recovery, { step: "failed", ...step.cause });
        return true;
      case "stop":
        await local.stop();
        return true;
      case "confirm":
        await report(node, step.recovery, await confirmStopped(node, step.recovery));
        return true;
      case "switch":
        await report(node, step.recovery, { step: "restored" });
        return true;
      case "install": {
        const fresh = { token: tokenNameOf(node.url), secret: randomKey() };
        await local.moveAside();
        await install(node, step.id, founderRecord(step.view, node, fresh));
        return true;
      }
      case "finish":
        // In two turns, so that a heartbeat has told the outcome when the recovery is done.
        if (this.#clearedId === step.recovery.id)
          await report(node, step.recovery, { step: "serving" });
        else await clearOwnAlarms(node);
        this.#clearedId = step.recovery.id;
        return true;
      case "give-way":
        await local.moveAside();
        return this.#tidy(node, folderIds);
      case "tidy":
        return this.#tidy(node, step.ids);
    }
  }

  /** Ends a restore that is under way. */
  async stop(): Promise<void> {
    this.#restoring?.stopper.abort();
    await this.#restoring?.ended;
    this.#restoring = undefined;
  }

  async #tidy({ dataDir }: NodeSettings, ids: readonly string[]): Promise<true> {
    if (ids.includes(this.restoring?.id ?? "")) await this.stop();
    for (const id of ids) await removeFolder(dataDir, id);
    return true;
  }

  async #startRestoring(facts: Facts, recovery: Recovery): Promise<void> {
    if (this.restoring?.id === recovery.id) return;
    await this.stop();
    const status: Restoring["status"] = { id: recovery.id };
    const stopper = new AbortController();
    const dir = facts.state === "stopped" ? facts.dir : undefined;
    const ended = restoreFounder({ node: facts.node, dir }, recovery, this.#program, stopper.signal)
      .then(() => {
        status.isReady = true;
      })
      .catch((error: Error) => {
        const cause = error instanceof UnusableSnapshot && error.why;
        status.failed = { failure: error.message, ...cause };
      })
      .then(this.#onRestored);
    this.#restoring = { status, stopper, ended };
  }
}
