import type { Step } from "../../api/diagnosis.ts";
import type { Peer } from "../../etcd/peer.ts";
import type { CheckOperation, Operation } from "../operation.ts";
import { checkStep } from "./check-steps.ts";
import { clusterStep } from "./cluster-steps.ts";
import { dataStep } from "./data-steps.ts";
import { withoutConflicts } from "./etcdctl.ts";
import { nodeSteps } from "./node-steps.ts";
import type { ShellStep, Site } from "./site.ts";

function isCheck(operation: Operation): operation is CheckOperation {
  return operation.kind.startsWith("check");
}

function renderOperation(site: Site, operation: Operation): ShellStep[] {
  if (isCheck(operation)) return [checkStep(site, operation)];
  switch (operation.kind) {
    case "addLearner":
    case "promote":
    case "remove":
    case "updateUrls":
    case "moveLeader":
      return [clusterStep(site, operation) ?? []].flat();
    case "stop":
    case "moveAside":
    case "start":
      return nodeSteps(site, operation);
    default:
      return [dataStep(site, operation)];
  }
}

/** Operations as shell steps with checks, for the platform that the nodes run on. */
export function renderSteps(site: Site, operations: readonly Operation[]): ShellStep[] {
  const wipes = ({ name }: Peer): boolean =>
    operations.some((operation) => operation.kind === "moveAside" && operation.node.name === name);
  return operations
    .map(
      (operation): Operation =>
        operation.kind === "checkMachine" && wipes(operation.node)
          ? { ...operation, needs: [...operation.needs, "muster"] }
          : operation,
    )
    .flatMap((operation) => renderOperation(site, operation))
    .map(({ command, check, ...step }) => ({
      ...step,
      command: command && withoutConflicts(site, command),
      check: withoutConflicts(site, check),
    }));
}

/** Only what there is to do, without the checks. */
export function renderCommands(site: Site, operations: readonly Operation[]): Step[] {
  const changes = operations.filter((operation) => !isCheck(operation));
  return renderSteps(site, changes).map(({ text, command }) => ({ text, command }));
}
