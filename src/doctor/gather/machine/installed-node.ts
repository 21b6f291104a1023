import type { NodeConfig } from "../../../node-config/node-config.ts";
import type { Supervisor } from "../../../operations/shell/supervisor.ts";

/** A node that this machine is set up to run, whether it runs or not. */
export interface InstalledNode {
  config: NodeConfig;
  supervisor: Supervisor;
  /** The machine starts it at boot. */
  isEnabled: boolean;
  mainPid?: number | undefined;
}
