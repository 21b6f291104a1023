import type { AlarmKind } from "../../etcd/alarms.ts";
import type { EtcdNode } from "../../etcd/member.ts";
import type { Operation } from "../operation.ts";

/** Lets a cluster take writes again. CORRUPT may be cleared only once every member has sound data. */
export function clearAlarms(alarms: readonly AlarmKind[], nodes: readonly EtcdNode[]): Operation[] {
  const disarm: Operation = { kind: "disarm", via: nodes };
  const freeSpace: Operation[] = [
    { kind: "compact", via: nodes },
    // A member does not serve while it defragments.
    ...nodes.map((node): Operation => ({ kind: "defragment", node })),
    disarm,
  ];
  // A corrupt cluster refuses to compact.
  return [
    ...(alarms.includes("CORRUPT") ? [disarm] : []),
    ...(alarms.includes("NOSPACE") ? freeSpace : []),
  ];
}
