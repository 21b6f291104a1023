import { once } from "node:events";
import { type AddressInfo, connect, isIP, type Socket } from "node:net";
import { describeFailure } from "../etcd/live/failure.ts";
import { hostOf, isRoutable, splitUrl } from "../etcd/urls.ts";
import type { Finding } from "./targets.ts";

/** A finding, and for the log its cause. */
export interface Probed {
  finding: Finding;
  cause?: string;
  /** Where it answers. */
  address?: string | undefined;
}

const answerTime = 1000;
const readTime = 2000;

/** These say nothing of a member: this host lacks DNS, a file descriptor or a port. */
const ownFailures = /^getaddrinfo |\b(EMFILE|ENFILE|EADDRNOTAVAIL)\b/;

/** Connects to a client URL. The socket times out if it is idle, from the moment that DNS has answered. */
export function dial(url: string): Socket {
  const host = hostOf(url);
  const socket = connect({
    ...{ host, port: Number(splitUrl(url).port) },
    ...{ allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 15_000 },
  });
  const startClock = (): void => void socket.setTimeout(answerTime);
  if (isIP(host)) startClock();
  else socket.once("lookup", startClock);
  return socket.on("timeout", () => socket.destroy(new Error("it does not answer")));
}

/** A member may advertise the proxy's own address, as loopback is the same on every host. */
function endsAt(
  { remoteAddress = "", remotePort, localAddress }: Socket,
  own: AddressInfo,
): boolean {
  const isHere = remoteAddress === localAddress || !isRoutable(remoteAddress);
  const isEverywhere = own.address === "::" || own.address === "0.0.0.0";
  return remotePort === own.port && (isEverywhere ? isHere : remoteAddress === own.address);
}

/** The kernel accepts for a frozen etcd too, but only one that runs hangs up in turn. That needs no certificate. */
async function knock(url: string, own: AddressInfo): Promise<Probed> {
  const socket = dial(url);
  try {
    await once(socket, "connect");
    if (endsAt(socket, own))
      return { finding: "stranger", cause: "that is the proxy's own address" };
    const address = socket.remoteAddress;
    await once(socket.end().resume(), "end");
    return { finding: "answers", address };
  } catch (error) {
    const cause = describeFailure(error);
    return { finding: ownFailures.test(cause) ? "unknown" : "silent", cause };
  } finally {
    socket.destroy();
  }
}

/** Without TLS, nothing tells a client that an address has changed hands, and etcd tells anyone whether it has a quorum. */
async function ask(url: string, ids: readonly (string | null)[]): Promise<Probed> {
  const { EtcdClient } = await import("../etcd/live/client.ts");
  return EtcdClient.use(url, { timeout: readTime }, async (client): Promise<Probed> => {
    // With auth on it may refuse this.
    const status = await client.status().catch(() => undefined);
    if (status && !ids.includes(status.memberId))
      return { finding: "stranger", cause: `member ${status.memberId} answers there` };
    await client.catchUp();
    return { finding: "answers" };
  }).catch((error: Error) => ({ finding: "leaderless", cause: describeFailure(error) }));
}

/** Whether a probe can find out more than a member's traffic shows. */
export const canAsk = (url: string): boolean => url.startsWith("http:");

/** Tries a URL, which one of these voters should serve. One lost packet, pause or election is no failure. */
export async function probe(
  url: string,
  ids: readonly (string | null)[],
  own: AddressInfo,
): Promise<Probed> {
  const attempt = async (): Promise<Probed> => {
    const knocked = await knock(url, own);
    if (knocked.finding !== "answers" || !canAsk(url)) return knocked;
    return { ...knocked, ...(await ask(url, ids)) };
  };
  const first = await attempt();
  return first.finding === "answers" ? first : attempt();
}
