import type { NodeSettings } from "../../agent/index.ts";
import { ownAccess, tlsFilesOf } from "../../etcd/live/own-access.ts";
import { secureContextOf } from "../../etcd/live/trust.ts";
import { type AccessFlags, readAccess, readFlagFile } from "../flags/access.ts";

/** The agent talks to etcd with etcd's own certificates, unless it is given others. */
export function readNodeAccess(
  flags: Omit<AccessFlags, "commandTimeout">,
  settings: ReadonlyMap<string, string>,
  timeout: number,
): Pick<NodeSettings, "access" | "serviceAccess"> {
  const given = readAccess({ ...flags, commandTimeout: timeout });
  const read = (name: string): Buffer | undefined => readFlagFile(`--${name}`, settings.get(name));
  const access = ownAccess(given, settings, read);
  // Throws on a certificate that does not fit its key, as in the middle of a renewal.
  for (const side of [access, access.peer]) if (side?.cert) secureContextOf(side);
  const ca = given.ca ?? tlsFilesOf(settings, "", read).ca;
  return { access, serviceAccess: { ca, insecure: given.insecure, timeout } };
}
