import { naturalOrder } from "./natural-order.ts";

/** The minor versions that have a flag. No `first` means 3.3 or earlier, and no `last` means 3.7 still has it. */
export interface FlagVersions {
  first?: string;
  last?: string;
}

// From the flag sets in etcd's source, at the latest patch of each minor version.
const groups: (FlagVersions & { names: string })[] = [
  {
    last: "2.3",
    names: `
      addr bind-addr experimental-auto-compaction-retention experimental-v3demo peer-addr
      peer-bind-addr`,
  },
  {
    last: "3.3",
    names: `
      ca-file peer-ca-file`,
  },
  {
    last: "3.4",
    names: `
      debug log-output log-package-levels`,
  },
  {
    last: "3.5",
    names: `
      enable-v2 experimental-enable-v2v3 proxy proxy-dial-timeout proxy-failure-wait
      proxy-read-timeout proxy-refresh-interval proxy-write-timeout`,
  },
  {
    last: "3.6",
    names: `
      discovery discovery-proxy experimental-corrupt-check-time
      experimental-initial-corrupt-check experimental-peer-skip-client-san-verification`,
  },
  {
    names: `
      advertise-client-urls auth-token auth-token-ttl auto-compaction-mode
      auto-compaction-retention auto-tls cert-file cipher-suites client-cert-auth
      client-crl-file config-file cors data-dir discovery-fallback discovery-srv
      election-timeout enable-pprof force-new-cluster grpc-keepalive-interval
      grpc-keepalive-min-time grpc-keepalive-timeout heartbeat-interval
      initial-advertise-peer-urls initial-cluster initial-cluster-state initial-cluster-token
      initial-election-tick-advance key-file listen-client-urls listen-metrics-urls
      listen-peer-urls max-request-bytes max-snapshots max-txn-ops max-wals metrics name
      peer-auto-tls peer-cert-allowed-cn peer-cert-file peer-client-cert-auth peer-crl-file
      peer-key-file peer-trusted-ca-file quota-backend-bytes snapshot-count
      strict-reconfig-check trusted-ca-file wal-dir`,
  },
  {
    first: "3.4",
    last: "3.4",
    names: `
      experimental-backend-bbolt-freelist-type next-cluster-version-compatible`,
  },
  {
    first: "3.4",
    last: "3.6",
    names: `
      experimental-compaction-batch-limit experimental-enable-lease-checkpoint
      experimental-enable-lease-checkpoint-persist experimental-warning-apply-duration
      experimental-watch-progress-notify-interval`,
  },
  {
    first: "3.4",
    names: `
      backend-batch-interval backend-batch-limit bcrypt-cost client-cert-allowed-hostname
      discovery-srv-name enable-grpc-gateway host-whitelist listen-client-http-urls log-level
      log-outputs logger max-concurrent-streams peer-cert-allowed-hostname pre-vote
      tls-max-version tls-min-version unsafe-no-fsync`,
  },
  {
    first: "3.5",
    last: "3.6",
    names: `
      experimental-bootstrap-defrag-threshold-megabytes experimental-compact-hash-check-enabled
      experimental-compact-hash-check-time experimental-compaction-sleep-interval
      experimental-distributed-tracing-address experimental-distributed-tracing-instance-id
      experimental-distributed-tracing-sampling-rate
      experimental-distributed-tracing-service-name experimental-downgrade-check-time
      experimental-enable-distributed-tracing experimental-memory-mlock
      experimental-snapshot-catchup-entries experimental-stop-grpc-service-on-defrag
      experimental-txn-mode-write-with-shared-buffer`,
  },
  {
    first: "3.5",
    names: `
      backend-bbolt-freelist-type client-cert-file client-key-file enable-log-rotation
      log-rotation-config-json peer-client-cert-file peer-client-key-file raft-read-timeout
      raft-write-timeout self-signed-cert-validity socket-reuse-address socket-reuse-port
      v2-deprecation`,
  },
  {
    first: "3.6",
    last: "3.6",
    names: `
      experimental-warning-unary-request-duration`,
  },
  {
    first: "3.6",
    names: `
      bootstrap-defrag-threshold-megabytes compact-hash-check-time compaction-batch-limit
      compaction-sleep-interval corrupt-check-time discovery-cacert discovery-cert
      discovery-dial-timeout discovery-endpoints discovery-insecure-skip-tls-verify
      discovery-insecure-transport discovery-keepalive-time discovery-keepalive-timeout
      discovery-key discovery-password discovery-request-timeout discovery-token discovery-user
      distributed-tracing-address distributed-tracing-instance-id
      distributed-tracing-sampling-rate distributed-tracing-service-name downgrade-check-time
      enable-distributed-tracing feature-gates log-format max-learners memory-mlock
      peer-skip-client-san-verification snapshot-catchup-entries warning-apply-duration
      warning-unary-request-duration watch-progress-notify-interval`,
  },
  // Left over from etcd 0.4: accepted, and ignored.
  {
    names: `
      cluster-active-size cluster-remove-delay cluster-sync-interval config force
      max-result-buffer max-retry-attempts peer-heartbeat-interval peer-election-timeout
      retry-interval snapshot v vv`,
  },
];

/** Every flag of etcd 2.3 to 3.7, by its name without dashes. */
export const etcdFlags: ReadonlyMap<string, FlagVersions> = new Map(
  groups.flatMap(({ names, ...versions }) =>
    names
      .trim()
      .split(/\s+/)
      .map((name): [string, FlagVersions] => [name, versions]),
  ),
);

/** Whether a minor version such as `3.5` lacks a flag that another version has. */
export function lacksFlag(version: string, flag: string): boolean {
  const { first = version, last = version } = etcdFlags.get(flag) ?? {};
  return naturalOrder(version, first) < 0 || naturalOrder(version, last) > 0;
}
