import { ServiceError } from "../../api/client.ts";
import { type Finding, finding } from "../../api/diagnosis.ts";
import { readAnyToken, readV3Token } from "../../api/read-token.ts";
import { TokenClient } from "../../api/token-client.ts";
import type { TokenView } from "../../api/token-view.ts";
import type { Access } from "../../etcd/live/access.ts";
import { describeFailure } from "../../etcd/live/failure.ts";
import type { TokenEvidence } from "../evidence.ts";
import { evidenceOfView } from "../evidence.ts";
import { diagnoseToken } from "../token/diagnose.ts";

/** A token's evidence, and what went wrong in getting it. */
export interface TokenReading {
  token: TokenEvidence;
  findings: Finding[];
}

/** Another server keeps no lineage or timeline, so only the count can be told. */
function evidenceOfOtherServer(unread: TokenEvidence, view: TokenView): TokenEvidence {
  const { nodes } = diagnoseToken({ view, timeline: [], watchers: 0 });
  const message = `${view.members.length} of ${view.size}. A node whose data dir holds a WAL ignores its token and never registers`;
  const findings: Finding[] = view.completedAt ? [] : [finding("info", "token-forming", message)];
  // The steps for overflow ask for check.sh, which only Muster serves.
  return {
    ...unread,
    view,
    diagnosis: { nodes: nodes.map((node) => ({ ...node, steps: [] })), findings },
  };
}

async function readFromService(
  unread: TokenEvidence,
  url: string,
  access: Access,
): Promise<TokenEvidence> {
  const view = await readAnyToken(url, access);
  if (!("setup" in view)) return evidenceOfOtherServer(unread, view);
  const diagnosis = await new TokenClient(url, access).diagnose();
  return { ...evidenceOfView(view, url), isNamed: unread.isNamed, diagnosis };
}

/** Asks a token's service, be it Muster or any other discovery server. A token without a URL is read at a v3 endpoint. It never throws. */
export async function readToken(
  unread: TokenEvidence,
  v3Endpoint: string | undefined,
  access: Access,
): Promise<TokenReading> {
  const { url } = unread;
  const [seed = ""] = unread.seeds;
  try {
    if (url !== null) return { token: await readFromService(unread, url, access), findings: [] };
    const bare = v3Endpoint === undefined ? undefined : await readV3Token(seed, v3Endpoint, access);
    return { token: bare ? evidenceOfOtherServer(unread, bare) : unread, findings: [] };
  } catch (error) {
    const isMissing = error instanceof ServiceError && error.code === "token-not-found";
    const [code, message] = isMissing
      ? (["token-not-found", `${seed} does not exist, so no node can register on it`] as const)
      : (["token-unreachable", `The token could not be read: ${describeFailure(error)}`] as const);
    const cause = finding(unread.isNamed ? "error" : "warning", code, message);
    return { token: { ...unread, isMissing }, findings: [cause] };
  }
}
