import { EtcdClient } from "../../etcd/live/client.ts";
import { type Decision, type Facts, isChange } from "../facts.ts";
import type { RecoverySteps } from "../recovery/steps.ts";
import { defragment, type UpkeepContext } from "../upkeep/defragment.ts";
import { makeChange, readdress } from "./changes.ts";
import { stopOrphan } from "./etcd-process.ts";
import { takeRestartTurn } from "./restart-turn.ts";

/** What decisions are carried out with. */
export interface ActContext extends UpkeepContext {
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
  switch (decision.kind) {
    case "register": {
      const { view } = await reporter.send(node, decision, { register: node.url });
      return view !== null && !view.endedAt && reporter.refusal === null;
    }
    case "found":
      local.start({ kind: "found", founders: decision.founders, seed: decision.seed });
      return false;
    case "join":
    case "start":
      local.start({ kind: "join", members: decision.kind === "join" ? decision.members : [] });
      return false;
    case "readdress":
      await readdress(decision, facts, context);
      return true;
    case "secure":
      if (facts.state === "running") await takeRestartTurn(facts);
      return true;
    case "defragment":
      if (facts.state === "running") await defragment(facts, context);
      return false;
    case "disarm":
      for (const alarm of decision.alarms)
        await EtcdClient.use(node.clientUrls[0] ?? "", node.access, (client) =>
          client.disarm(alarm),
        );
      context.tell("cleared a NOSPACE alarm");
      return true;
    case "stop":
      await local.stop();
      return true;
    case "archive":
      await local.moveAside();
      return true;
    case "recover":
      return recovery.perform(decision, facts, local);
    case "stop-orphan":
      await stopOrphan(decision.pid);
      return true;
    default:
      return false;
  }
}
