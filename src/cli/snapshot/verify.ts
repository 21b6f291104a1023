import { verifySnapshot } from "../../agent/index.ts";
import { TokenClient } from "../../api/token-client.ts";
import type { TokenView } from "../../api/token-view.ts";
import type { Verdict } from "../../cluster/recovery/inquiry.ts";
import type { Holder } from "../../operations/recovery/sources.ts";
import type { StoredSnapshot } from "../../snapshots/label.ts";
import type { SnapshotReference } from "../../snapshots/reference.ts";
import { withStore } from "../../snapshots/with-store.ts";
import { formatBytes } from "../../text/bytes.ts";
import { exitCodes } from "../exit.ts";
import { type ClusterFlags, readAccess } from "../flags/access.ts";
import type { TokenArgument } from "../flags/arguments.ts";
import { print } from "../output.ts";
import { askAgents, showLiveToken } from "../remote/ask-agents.ts";
import { readVersion } from "../run/settings.ts";
import { askForStores, listedBy, listFromHere, ownAmong } from "./stored.ts";

interface VerifyFlags extends ClusterFlags {
  snapshotTo?: string;
  etcd: string;
  wait: number;
}

/** A verdict, and the agent that gave it. */
type Outcome = Verdict & { node?: string };

function newestName(stored: readonly StoredSnapshot[], view: TokenView): string {
  const [newest] = ownAmong(stored, view);
  if (newest) return newest.name;
  throw new Error(
    "this cluster has no snapshot there. `muster snapshot list` shows any others, which you can name",
  );
}

async function verifyHere(location: string, name: string, etcd: string): Promise<Outcome> {
  const program = { path: etcd, flags: [], env: process.env };
  const version = readVersion(program);
  const { size } = await withStore(location, (store) => store.readPart(name, 0, 1));
  // So that no etcd, and no copy of the data, is left behind.
  const interrupted = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.once(signal, () => interrupted.abort());
  const { signal } = interrupted;
  return verifySnapshot(location, { name, size }, { program, version, signal }).catch(
    (error: unknown) => {
      throw signal.aborted ? new Error("interrupted, with no verdict") : error;
    },
  );
}

/** Of the agents that have a snapshot and can restore it, the one with the most room. */
function chooseVerifier(holders: readonly Holder[], name: string): Holder {
  const faultOf = ({ canVerify, toolFault }: Holder): string | undefined =>
    canVerify ? toolFault : "its agent is of an earlier release";
  const candidates = holders
    .filter(({ store }) => store?.snapshots.some((each) => each.name === name))
    .sort((a, b) => b.freeBytes - a.freeBytes);
  const chosen = candidates.find((each) => !faultOf(each)) ?? candidates[0];
  if (!chosen)
    throw new Error(
      `no running agent has ${name} in its store. For a file on this machine, give its path, such as ./${name}`,
    );
  if (faultOf(chosen)) throw new Error(`${chosen.name} cannot verify ${name}: ${faultOf(chosen)}`);
  return chosen;
}

async function verifyByAgent(
  token: TokenClient,
  given: string | undefined,
  patience: number,
): Promise<Outcome> {
  const view = await showLiveToken(token);
  const holders = await askForStores(token, given);
  const named = given ?? newestName(listedBy(holders), view);
  const { name: node, peerUrls } = chooseVerifier(holders, named);
  const isOther = (inquiry: { named?: string | undefined }): boolean => inquiry.named !== named;
  const to = { name: node, peerUrls };
  const inquiry = await askAgents(token, "verify", patience, isOther, { named, to });
  if (isOther(inquiry))
    throw new Error("someone has asked to verify another snapshot meanwhile: try again after that");
  const [answer] = inquiry.answers;
  if (answer?.verdict) return { ...answer.verdict, node: answer.name };
  throw new Error(
    `${node} has not verified ${named}: ${answer?.failure ?? "its agent has not answered"}`,
  );
}

/** `muster snapshot verify` */
export async function runVerify(
  { url }: TokenArgument,
  reference: SnapshotReference | undefined,
  flags: VerifyFlags,
): Promise<void> {
  const token = new TokenClient(url, readAccess(flags));
  const location = reference?.location ?? flags.snapshotTo;
  const { name, size, version, node, keys, revision, damage }: Outcome = location
    ? await verifyHere(
        location,
        reference?.name ?? newestName(await listFromHere(location), await token.show()),
        flags.etcd,
      )
    : await verifyByAgent(token, reference?.name, flags.wait);
  const shown = {
    ...{ name, size, restores: !damage, damage: damage ?? null },
    ...{ keys: keys ?? null, revision: revision ?? null, etcdVersion: version, node: node ?? null },
  };
  const where = node ? ` on ${node}` : "";
  print(flags, shown, () =>
    damage
      ? `${name}${where} is damaged: ${damage}.`
      : [
          `${name} restores: ${keys} ${keys === 1 ? "key" : "keys"} at revision ${revision}, in ${formatBytes(size)}.`,
          `A trial etcd${version ? ` ${version}` : ""}${where} has started on it.`,
        ],
  );
  if (damage) process.exitCode = exitCodes.actionNeeded;
}
