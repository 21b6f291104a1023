import { setTimeout as sleep } from "node:timers/promises";
import { isAway } from "../../api/client.ts";
import type { InquiryView } from "../../api/recovery-view.ts";
import type { TokenClient } from "../../api/token-client.ts";
import type { TokenView } from "../../api/token-view.ts";
import type { InquiryKind, Subject } from "../../cluster/recovery/inquiry.ts";
import { naturalOrder } from "../../etcd/natural-order.ts";
import { keepTrying } from "../../operations/keep-trying.ts";
import type { Holder } from "../../operations/recovery/sources.ts";
import type { StoredSnapshot } from "../../snapshots/label.ts";
import { tell } from "../output.ts";

/** Between two looks at the token. */
export const pollInterval = 250;

// An agent's longest pause, after a crash of its etcd, then its probes and the listing of its store.
const answerTime = 80_000;

/** Calls the service, and waits out a restart of it. */
export function patiently<Result>(call: () => Promise<Result>): Promise<Result> {
  return keepTrying(60_000, call, { mayRetry: isAway });
}

/** The token, unless it has ended. */
export async function showLiveToken(token: TokenClient): Promise<TokenView> {
  const view = await token.show();
  if (view.endedAt)
    throw new Error(`the token was ${view.state} at ${view.endedAt}: give the new URL`);
  return view;
}

/** Asks, and waits until every agent that is there has answered, the time is up, or `isEnough`. */
export async function askAgents(
  token: TokenClient,
  kind: InquiryKind,
  patience: number,
  isEnough: (inquiry: InquiryView) => boolean = () => false,
  subject?: Subject,
): Promise<InquiryView> {
  await patiently(() => token.ask(kind, subject));
  const start = performance.now();
  for (let isTold = false; ; await sleep(pollInterval)) {
    const inquiry = await patiently(() => token.readAnswers(kind));
    const waited = performance.now() - start;
    if (inquiry.awaited.length === 0 || waited > patience || isEnough(inquiry)) return inquiry;
    if (!isTold && waited > 3000) tell(`Waiting for ${inquiry.awaited.join(", ")} to answer.`);
    isTold ||= waited > 3000;
  }
}

/** Has one agent take a snapshot now, and resolves once it is in that agent's store. It does not push `spared` out. */
export async function askForSnapshot(
  token: TokenClient,
  patience: number,
  spared?: string,
): Promise<StoredSnapshot> {
  const { answers, to } = await askAgents(token, "snapshot", patience, undefined, {
    named: spared,
  });
  const [answer] = answers;
  if (answer?.snapshot) return answer.snapshot;
  throw new Error(
    `${to?.name} has saved no snapshot: ${answer?.failure ?? "its agent has not answered"}`,
  );
}

/** What each agent has, and why others that are there have not said. */
export async function askHoldings(
  token: TokenClient,
  isEnough?: (holders: Holder[]) => boolean,
  subject?: Subject,
): Promise<{ holders: Holder[]; faults: string[] }> {
  const holdersIn = ({ answers }: InquiryView): Holder[] =>
    answers
      .flatMap(({ name, peerUrls, holdings }) => (holdings ? { ...holdings, name, peerUrls } : []))
      .sort((a, b) => naturalOrder(a.name, b.name));
  const inquiry = await askAgents(
    token,
    "holdings",
    answerTime,
    (each) => isEnough?.(holdersIn(each)) ?? false,
    subject,
  );
  return {
    holders: holdersIn(inquiry),
    faults: [
      ...inquiry.answers.flatMap(({ name, failure }) => (failure ? `${name}: ${failure}` : [])),
      ...inquiry.awaited.map(
        (name) =>
          `${name}'s agent runs and does not answer: see its log, or stop it to do without it`,
      ),
    ],
  };
}
