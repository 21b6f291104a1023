import * as z from "zod";
import { restartedSchema } from "../../api/diagnosis.ts";
import {
  type Admission,
  admissionBy,
  admissionTo,
  secretFromShell,
} from "../../api/install-line.ts";
import { previewSchema } from "../../api/preview.ts";
import { showsCluster } from "../../api/show-token.ts";
import {
  askedTokenSchema,
  createdTokenSchema,
  shownTokenSchema,
  timelineSchema,
  tokenPageSchema,
} from "../../api/token-view.ts";
import { renderReport } from "../../doctor/index.ts";
import { type ClusterMember, namesOf } from "../../etcd/member.ts";
import { hasPlainPeer } from "../../etcd/peer.ts";
import type { ConfirmedCluster } from "../../operations/reach-cluster.ts";
import { newSecret } from "../../secret/secret.ts";
import { sh } from "../../text/shell.ts";
import { exitCodes, UsageError } from "../exit.ts";
import { type ClusterFlags, readAccess, readEndpoints } from "../flags/access.ts";
import type { TokenArgument } from "../flags/arguments.ts";
import { givenSecrets } from "../flags/secret.ts";
import type { ServiceFlags } from "../flags/service.ts";
import { print, tell } from "../output.ts";
import { connect, queryOf, readKey } from "../remote/service-client.ts";
import { installLines, listLines, setupLines, timelineLines, tokenLines } from "../text/token.ts";

/** The flags of all `muster token` commands. */
interface TokenFlags extends ServiceFlags {
  size?: number;
  name?: string | false;
  label?: Record<string, string>;
  unlabel?: string[];
  owner?: string;
  tokenKey?: string;
  pin?: boolean;
  force?: boolean;
  replaceReadUrl?: boolean;
}

interface ListFlags extends ServiceFlags {
  state?: string;
  health?: string;
  stuck?: boolean;
  search?: string;
  label?: string[];
  owner?: string;
  cursor?: string;
  limit?: string;
}

type Action = (token: TokenArgument, flags: TokenFlags) => Promise<void>;

const givenAdmission: Admission = {
  secret: secretFromShell,
  note: "No secret was made, as you gave one. Every node needs that one.",
};

/** Only the URL goes to standard output. The secret is made here, and is in no request. */
export async function create(service: string | undefined, flags: TokenFlags): Promise<void> {
  const { size, name, label: labels, owner, pin: pinned, reason } = flags;
  const body = { size, name, labels, owner, pinned, reason };
  const isSecretGiven = givenSecrets() !== undefined;
  const created = await connect(service, flags).call("POST", "/tokens", askedTokenSchema, body);
  const isNew = created.key !== undefined;
  const secret = isNew && !isSecretGiven ? newSecret() : undefined;
  const admission = secret ? admissionBy(secret) : isNew ? givenAdmission : admissionTo(created);
  print(flags, { ...created, secret }, () => created.url);
  if (!flags.json)
    tell(
      created.key === undefined
        ? `${created.name} has this token already, which is ${created.state}.`
        : `Its key, which resets, rotates and deletes it, is shown only now: ${created.key}`,
      ...installLines(created.url, admission),
      ...setupLines(created.setup),
    );
}

export async function list(service: string | undefined, flags: ListFlags): Promise<void> {
  const { state, health, stuck, search, label, owner, cursor, limit } = flags;
  const query = queryOf({ state, health, stuck, search, label, owner, cursor, limit });
  const page = await connect(service, flags).call("GET", `/tokens${query}`, tokenPageSchema);
  const { lines, note } = listLines(page.tokens);
  print(flags, page, () => lines);
  if (note && !flags.json) tell(note);
  if (page.next && !flags.json) tell(`For the next page, add --cursor ${page.next}`);
}

export async function timeline(
  { baseUrl, apiPath }: TokenArgument,
  flags: TokenFlags,
): Promise<void> {
  const answer = await connect(baseUrl, flags).call("GET", `${apiPath}/timeline`, timelineSchema);
  print(flags, answer, () => timelineLines(answer.events));
}

export async function show({ baseUrl, apiPath }: TokenArgument, flags: TokenFlags): Promise<void> {
  const view = await connect(baseUrl, flags).call("GET", apiPath, shownTokenSchema);
  print(flags, view, () => [
    ...tokenLines(view),
    ...(view.endedAt
      ? []
      : [...installLines(view.url, admissionTo(view)), ...setupLines(view.setup)]),
  ]);
}

/** Gives an order, and shows the token after it. */
async function sendOrder(
  verb: string,
  { baseUrl, apiPath }: TokenArgument,
  flags: TokenFlags,
  details?: object,
): Promise<void> {
  const client = connect(baseUrl, flags);
  const body = details || flags.reason ? { ...details, reason: flags.reason } : undefined;
  const view = await client.call("POST", `${apiPath}/${verb}`, shownTokenSchema, body);
  print(flags, view, () => tokenLines(view));
}

export function plainOrder(verb: string): Action {
  return (token, flags) => sendOrder(verb, token, flags);
}

export async function rollback(token: TokenArgument, flags: TokenFlags): Promise<void> {
  await sendOrder("rollback", token, flags);
  if (flags.json) return;
  tell(
    "The marks are forgotten, so old copies may start. If a mark was only wrong, just start that agent.",
    "To take a stopped cluster back, keep just one copy, as copies from different moments can silently differ: run `muster wipe` on every other member.",
    "Then start all the agents. Unless the copy was its cluster's only member, run `muster recover` with that member's name as --from.",
    "In either case, the next recovery will ask you to name its source.",
  );
}

export function resize(token: TokenArgument, size: number, flags: TokenFlags): Promise<void> {
  return sendOrder("resize", token, flags, { size });
}

/** Only the URL goes to standard output, so that `$(muster token rotate ...)` works. */
export function restart(verb: "reset" | "rotate"): Action {
  return async ({ baseUrl, apiPath }, flags) => {
    const client = connect(baseUrl, flags);
    const { size, force, reason, replaceReadUrl } = flags;
    const body = { size, force, reason, replaceReadUrl };
    const answer = await client.call("POST", `${apiPath}/${verb}`, restartedSchema, body);
    print(flags, answer, () => answer.url);
    if (flags.json) return;
    if (replaceReadUrl)
      tell(
        `The old read URL no longer works. Give \`muster proxy\` and Prometheus ${answer.readUrl}`,
      );
    if (answer.note)
      tell(
        "The read URL still works, also for whoever saw it through the old token. If that has leaked, run this with the same key:",
        sh`  muster token replace-read-url ${answer.url}`.code,
      );
    if (answer.diagnosis.nodes.length > 0) tell("", renderReport(answer.diagnosis));
  };
}

export async function remove(
  { url, baseUrl, apiPath }: TokenArgument,
  flags: TokenFlags,
): Promise<void> {
  const client = connect(baseUrl, flags);
  const { dangers } = await client.call("POST", `${apiPath}/preview`, previewSchema, {
    order: "delete",
  });
  await client.call("DELETE", apiPath + queryOf({ reason: flags.reason }), z.object({}));
  print(flags, { url, deleted: true }, () => `Deleted ${url}`);
  // Other dangers advise against the deletion, for which it is too late.
  for (const { code, text } of dangers) if (code === "healing-ends") tell(`warning: ${text}`);
}

export async function edit(token: TokenArgument, flags: TokenFlags): Promise<void> {
  const { name, label, unlabel = [], owner } = flags;
  if (name === undefined && !label && unlabel.length === 0 && !owner)
    throw new UsageError("give --name, --no-name, --label, --unlabel or --owner");
  const labels = { ...Object.fromEntries(unlabel.map((key) => [key, null])), ...label };
  const tokenKey = readKey(flags.tokenKey);
  await sendOrder("edit", token, flags, {
    name: name === false ? null : name,
    labels,
    owner,
    tokenKey,
  });
}

/** The secret that a cluster was reached with, if nothing else could have let the command in. */
function provenSecretId(
  flags: ClusterFlags,
  members: readonly ClusterMember[],
): string | undefined {
  const [secretId, another] = flags.credentials?.secretIds ?? [];
  const hasOtherWay =
    flags.cert || flags.insecureSkipTlsVerify || flags.isGuess || hasPlainPeer(members);
  return another || hasOtherWay ? undefined : secretId;
}

/** Only the key goes to standard output. */
export async function rekey({ baseUrl, apiPath }: TokenArgument, flags: TokenFlags): Promise<void> {
  const client = connect(baseUrl, flags);
  const body = { reason: flags.reason };
  const answer = await client.call("POST", `${apiPath}/rekey`, createdTokenSchema, body);
  print(flags, answer, () => answer.key);
  if (!flags.json)
    tell("This key is shown only now. The old one no longer works, and the URL is the same.");
}

async function reach(flags: ClusterFlags, wait = 0): Promise<ConfirmedCluster> {
  const { reachCluster } = await import("../../operations/reach-cluster.ts");
  const named = readEndpoints(flags.endpoints, flags);
  const { keepTrying } = await import("../../operations/keep-trying.ts");
  const access = readAccess(flags, "cert-key");
  return keepTrying(wait, () => reachCluster(undefined, named, access));
}

export async function adopt(
  token: TokenArgument,
  flags: TokenFlags & ClusterFlags & { wait?: number },
): Promise<void> {
  const { report } = await reach(flags, flags.wait);
  const secretId = provenSecretId(flags, report.members);
  await sendOrder("adopt", token, flags, { ...report, secretId, force: flags.force });
}

export async function verify(
  { baseUrl, apiPath }: TokenArgument,
  flags: ClusterFlags,
): Promise<void> {
  const cluster = await reach(flags);
  const view = await connect(baseUrl, flags).call("GET", apiPath, shownTokenSchema);
  const { clusterId } = cluster;
  const isShown = showsCluster(view, cluster);
  print(
    flags,
    { clusterId, isShown },
    () =>
      `The token ${isShown ? "shows" : "does not show"} cluster ${clusterId} with its members ${namesOf(cluster.members)}.`,
  );
  if (!isShown) process.exitCode = exitCodes.actionNeeded;
}
