import { execute, type LocalNode } from "../../operations/execute.ts";
import type { NodeOperation } from "../../operations/operation.ts";
import { type Decision, type Facts, isChange } from "../facts.ts";
import type { RecoverySteps } from "../recovery/steps.ts";
import type { Reporter } from "../report/reporter.ts";
import { type ChangeContext, makeChange } from "./changes.ts";
import { stopOrphan } from "./etcd-process.ts";

/** What decisions are carried out with. */
export interface ActContext extends ChangeContext {
  local: LocalNode;
  reporter: Reporter;
  recovery: RecoverySteps;
}

/** Carries out a decision. Resolves to whether the next turn should follow at once. */
export async function act(decision: Decision, facts: Facts, context: ActContext): Promise<boolean> {
  const { node } = facts;
  const { local, reporter, recovery } = context;
  if (isChange(decision)) {
    await makeChange(decision, facts, context);
    return false;
  }
  const perform = (operation: NodeOperation): Promise<boolean> =>
    execute([operation], node.access, local).then(() => operation.kind !== "start");
  switch (decision.kind) {
    case "register": {
      const { view } = await reporter.send(node, decision, { register: node.url });
      return view !== null && !view.endedAt && reporter.refusal === null;
    }
    case "found":
      return perform({
        kind: "start",
        node,
        how: { kind: "found", founders: decision.founders, seed: decision.seed },
      });
    case "join":
      return perform({ kind: "start", node, how: { kind: "join", members: decision.members } });
    case "start":
      return perform({ kind: "start", node, how: { kind: "join", members: [] } });
    case "stop":
      return perform({ kind: "stop", node });
    case "archive":
      return perform({ kind: "moveAside", node });
    case "recover":
      return recovery.perform(decision, facts, local);
    case "stop-orphan":
      await stopOrphan(decision.pid);
      return true;
    default:
      return false;
  }
}
