import { decide } from "./decide/decide.ts";
import { MountWait } from "./decide/mount-wait.ts";
import type { Decision } from "./facts.ts";
import { MemberWatch } from "./observe/member-watch.ts";
import { StoppedObserver } from "./observe/stopped.ts";
import { Reporter } from "./report/reporter.ts";
import type { NodeSettings } from "./settings/node.ts";

/** What the agent would do now. It changes nothing, and sends no heartbeat. */
export async function preview(node: NodeSettings): Promise<Decision> {
  const observer = new StoppedObserver(node, {
    reporter: new Reporter(),
    watch: new MemberWatch(),
  });
  const facts = await observer.observe(node, null, { refusal: null });
  const decision = decide(facts);
  // A person who asks is told of a refusal now, and not only after the wait.
  return decision.kind === "refuse" ? decision : new MountWait().decide(facts);
}
