import type { NodeSettings } from "../../agent/index.ts";
import type { Access } from "../../etcd/live/access.ts";
import { credentialSettings } from "../../etcd/live/own-access.ts";
import { secureContextOf } from "../../etcd/live/trust.ts";
import { type AccessFlags, readAccess, readFlagFile } from "../flags/access.ts";

/** The agent talks to etcd with etcd's own certificates, unless it is given others. */
export function readNodeAccess(
  flags: Omit<AccessFlags, "commandTimeout">,
  settings: ReadonlyMap<string, string>,
  timeout: number,
): Pick<NodeSettings, "access" | "serviceAccess"> {
  const fromEtcd = (prefix: "" | "peer-"): Access => {
    const { ca, cert, key, insecure } = credentialSettings(settings, prefix);
    const file = (name: string | undefined): Buffer | undefined =>
      name === undefined ? undefined : readFlagFile(`--${name}`, settings.get(name));
    return {
      ca: file(ca),
      cert: file(cert),
      key: file(key),
      insecure: insecure || flags.insecureSkipTlsVerify,
      timeout,
    };
  };
  const [own, given, peer] = [
    fromEtcd(""),
    readAccess({ ...flags, commandTimeout: timeout }),
    fromEtcd("peer-"),
  ];
  const ca = given.ca ?? own.ca;
  const access = {
    ...own,
    ca,
    cert: given.cert ?? own.cert,
    key: given.key ?? own.key,
    user: given.user,
    peer: { ...peer, ca: peer.ca ?? ca },
  };
  // Throws on a certificate that does not fit its key, as in the middle of a renewal.
  for (const side of [access, access.peer]) if (side.cert && side.key) secureContextOf(side);
  return { access, serviceAccess: { ca, insecure: flags.insecureSkipTlsVerify, timeout } };
}
