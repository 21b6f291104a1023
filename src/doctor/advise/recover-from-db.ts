import type { Step } from "../../api/diagnosis.ts";
import { dataDirOf } from "../../operations/shell/site.ts";
import { sh } from "../../text/shell.ts";
import type { Case } from "../evidence.ts";
import { hostSeenIn } from "./host.ts";
import { step } from "./site.ts";

/** Gets a member's keys into a new cluster where only agents can run one, as with a secret. */
export function recoverFromDb(context: Case): Step[] {
  const db = sh`${dataDirOf(hostSeenIn(context))}/member/snap/db`;
  return [
    step(
      "Only agents run a cluster with a secret. Stop every agent, and go on with the member whose log has the highest term and then index.",
    ),
    step(
      "Make a snapshot of its db, which is a copy with its hash at the end. After a crash it lacks the last writes.",
      sh`(umask 077; cat ${db} > kept.db && openssl dgst -sha256 -binary ${db} >> kept.db)`,
    ),
    step(
      "Put kept.db where this node's agent can read it. Then run `muster wipe` on every node, start the agents, and run `muster recover --from PATH/kept.db` with the token and its key.",
    ),
  ];
}
