import { decide } from "./decide.ts";
import type { Decision } from "./facts.ts";
import { MemberWatch } from "./member-watch.ts";
import { MountWait } from "./mount-wait.ts";
import type { NodeSettings } from "./node.ts";
import { StoppedObserver } from "./observe-stopped.ts";
import { Reporter } from "./reporter.ts";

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
