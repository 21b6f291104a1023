/**
 * Why a port gave no usable answer.
 *
 * - `closed`: it refused the connection, so nothing runs there.
 * - `unreachable`: no connection came about, which says nothing of the node.
 * - `hung`: it connects and stays silent, as etcd does in discovery or after a start without quorum.
 * - `rejected`: something serves there and turned us away, as for a certificate or a password.
 */
export type PortFailure = "closed" | "unreachable" | "hung" | "rejected";

/** Why a request failed. An error for several addresses has no message of its own. */
export function describeFailure(error: unknown): string {
  return error instanceof AggregateError
    ? describeFailure(error.errors[0])
    : (error as Error).message.trim();
}

/** Sorts a failed request, given what a bare connection to the same port then did. */
export function classifyFailure(
  requestError: unknown,
  connectError?: NodeJS.ErrnoException,
): PortFailure {
  if (connectError) return connectError.code === "ECONNREFUSED" ? "closed" : "unreachable";
  return /deadline exceeded|timeout|timed out/i.test(describeFailure(requestError))
    ? "hung"
    : "rejected";
}

/** Whether etcd refused for want of a user, a password or a role. Trying again does not help. */
export function isDenied(error: unknown): boolean {
  return /permission denied|user name is empty|authentication failed/.test(describeFailure(error));
}

/** Whether a request failed because its revision is compacted. */
export const isCompacted = (error: unknown): boolean =>
  /has been compacted/.test(describeFailure(error));

/** Whether a request or its answer holds too many bytes or operations. */
export const isTooLarge = (error: unknown): boolean =>
  /too many operations|request is too large|larger than max/.test(describeFailure(error));

/** What the caller lacks for a handshake, and the flags that give it. */
export interface TlsNeed {
  lack: string;
  flags: readonly string[];
}

/** What stands for those flags. A node's own secret is found only by root. */
export const secretAdvice =
  "If the cluster has a secret, set MUSTER_SECRET instead, or run this as root (sudo) on a node";

/** What a failed handshake asks of the caller, if it failed for want of trust. */
export function tlsNeedOf(failure: string | null): TlsNeed | undefined {
  if (/unable to (?:get local issuer|verify the first)|self.signed certificate/.test(failure ?? ""))
    return { lack: "the CA of its certificate", flags: ["--cacert"] };
  if (/alert (?:unknown ca|bad certificate|certificate required)/.test(failure ?? ""))
    return { lack: "a client certificate that it accepts", flags: ["--cert", "--key"] };
  return undefined;
}
