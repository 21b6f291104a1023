// All that the rest of Muster may use of the agent.

export type { Program } from "./act/etcd-process.ts";
export { Agent, type AgentOptions } from "./agent.ts";
export { chooseSecretId, isMovingTo } from "./decide/secret.ts";
export type { Decision, WaitCode } from "./facts.ts";
export { leaveBeforeStop } from "./leave-on-stop.ts";
export { preview } from "./preview.ts";
export { checkRebuild, rebuild } from "./recovery/rebuild.ts";
export { stdout } from "./report/output.ts";
export { statusCodeOf, systemdNotifier } from "./report/systemd.ts";
export { readCertificateEnd } from "./settings/certificate-end.ts";
export { findMisnamed } from "./settings/certificate-names.ts";
export {
  chooseHost,
  chooseUrls,
  losesTls,
  replacementsOf,
} from "./settings/default-urls.ts";
export { atFullSpeed, beFrugal } from "./settings/frugality.ts";
export { readHostAddresses } from "./settings/host-address.ts";
export { type NodeSettings, timingOf, tokenClientOf } from "./settings/node.ts";
export { OwnCertificates } from "./settings/own-certificates.ts";
export { secretSettings } from "./settings/secret-settings.ts";
export { verifySnapshot } from "./snapshots/trial.ts";
