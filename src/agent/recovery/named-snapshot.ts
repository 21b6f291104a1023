import { join } from "node:path";
import type { NamedSnapshot } from "../../cluster/recovery/holdings.ts";
import { parseCertificates } from "../../etcd/certificates.ts";
import type { Logins } from "../../etcd/data-dir/db/buckets.ts";
import { readDbLogins } from "../../etcd/data-dir/db/db.ts";
import type { Access } from "../../etcd/live/access.ts";
import { peekAt } from "../../snapshots/peek.ts";
import { withStore } from "../../snapshots/with-store.ts";
import { short } from "../report/short.ts";
import type { NodeSettings } from "../settings/node.ts";

/**
 * Whether an agent is sure to get into a snapshot's cluster. Auth cannot be on without a root, and a
 * certificate needs no password. Any other login holds if its user is as in the node's `present` db.
 */
function isLoginSure(
  { user, cert }: Pick<Access, "user" | "cert">,
  logins: Logins,
  present: Logins,
): boolean {
  if (!logins) return true;
  const subject = cert && parseCertificates(cert)[0]?.subject;
  const name = user?.name ?? /^CN=(.*)$/m.exec(subject ?? "")?.[1] ?? "";
  if (!user && name === "root") return true;
  const known = present?.get(name);
  return known !== undefined && logins.get(name)?.equals(known) === true;
}

/** Looks into the snapshot that a person has named. It only reads, as that may be in another cluster's store. */
export async function readNamedSnapshot(
  { access, clientUrls, dataDir }: NodeSettings,
  location: string,
  name: string,
  isShutOut: boolean,
): Promise<NamedSnapshot> {
  const { logins, fault, ...peek } = await withStore(location, (store) => peekAt(store, name));
  // A login that fails now is no better for being unchanged.
  const present =
    logins && !isShutOut
      ? await readDbLogins(join(dataDir, "member/snap/db")).catch(() => undefined)
      : undefined;
  const cert = clientUrls[0]?.startsWith("https:") ? access.cert : undefined;
  const needsPassword = !isLoginSure({ user: access.user, cert }, logins, present);
  return { ...peek, fault: fault && short(fault), needsPassword };
}
