/** The systemd unit in which an agent runs etcd, unless another is named. */
export const usualAgentUnit = "muster-node";
