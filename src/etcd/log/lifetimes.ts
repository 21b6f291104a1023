import type { LogSign } from "./report.ts";

type Code = LogSign["code"];

/** etcd logs these again and again while they last, so a long silence ends them. */
export const repeating: readonly Code[] = [
  "cluster-id-mismatch",
  "peer-unreachable",
  "peer-certificate",
  "connection-rejected",
  "no-leader",
  "too-many-learners",
  "slow-disk",
];

/** That silence, in seconds. */
export const quietTime = 600;

/** A start that gets as far as serving clients has got past these. */
export const endedByServing: readonly Code[] = [
  "discovery-unreachable",
  "url-unresolved",
  "join-failed",
  "dir-in-use",
  "connection-rejected",
  "no-leader",
  "too-many-learners",
];

/** A start logs these on its way, so they do not show that it has got past an earlier failure. */
export const incidental: readonly Code[] = ["token-ignored", "connection-rejected", "slow-disk"];

/** etcd runs on after these, unless it logs them as fatal. It exits on all others. */
export const survivable: readonly Code[] = [
  ...repeating,
  ...endedByServing,
  ...incidental,
  "waiting-for-peers",
  "proxy-fallback",
  "discovery-flag-removed",
  "address-changed",
  "not-a-member",
  "quota-exceeded",
];

/** Lines that show a fault to be over. */
export const endingLines: [RegExp, readonly Code[]][] = [
  [/elected leader|became leader at term/, ["no-leader"]],
  [/^alarm disarmed|^alarm NOSPACE disarmed/, ["quota-exceeded"]],
  [/^promote member|^Promoted learner/, ["too-many-learners"]],
  [/^opened backend db/, ["dir-in-use"]],
  [/^resolved URL Host|^resolving \S+ to /, ["url-unresolved"]],
  [
    /etcd data store connection OK|^(?:k3s|rke2) is up and running/i,
    ["address-changed", "not-a-member", "too-many-learners"],
  ],
];
