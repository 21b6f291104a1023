import { type Finding, finding } from "../../api/diagnosis.ts";
import { presentMembers } from "../../api/present-members.ts";
import type { EventView, TokenView } from "../../api/token-view.ts";
import { adviseRemoval } from "../../discovery/entries/guards.ts";
import { removalCommand } from "../../discovery/entries/removal-command.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import { isLocalOnly, urlAt } from "../../etcd/urls.ts";
import { eventsOfThisLife, isWhole, type TokenRecord } from "./token-record.ts";

/** A refusal, with all that has happened since. */
interface Refused {
  event: EventView;
  since: EventView[];
}

/** A node that had no address of its own is known only by where it speaks from, unless that is loopback. */
function isFromSameMachine({ source, peerUrls = [] }: EventView, later: EventView): boolean {
  const isOwnSource = source !== null && !isLocalOnly(urlAt("http", source, "0"));
  return isOwnSource && later.source === source && peerUrls.every(isLocalOnly);
}

/** Whether a later event is about a refused node, which may have changed what it was refused for. */
function isAboutNode(refusal: EventView, later: EventView): boolean {
  const { key, node, source, code } = refusal;
  if (later.key === key)
    return later.node === node || (code !== "id-taken" && later.source === source);
  // That another node of its name was turned away does not mend a member that lost its disk.
  if (code === "key-exists" && ["refused", "overflow"].includes(later.kind)) return false;
  return (later.node === node && code !== "duplicate-name") || isFromSameMachine(refusal, later);
}

function hasChanged(key: string | null | undefined, since: readonly EventView[]): boolean {
  return since.some((later) => later.key === key && ["edited", "removed"].includes(later.kind));
}

/** Whether a refusal on a complete token still concerns its cluster. */
function concernsCluster({ event, since }: Refused, view: TokenView): boolean {
  const { code, key, at } = event;
  const members = presentMembers(view);
  if (code === "already-formed") {
    const peerUrls = event.peerUrls ?? [];
    return !isWhole(view) && !members.some((member) => sharesUrl(member, { peerUrls }));
  }
  if (code !== "key-exists" && code !== "id-taken") return true;
  const servesSince = view.agents.some(
    (agent) => agent.memberId === key && agent.activity === "supervise" && agent.seenAt > at,
  );
  const isBack = since.some(
    (later) => later.kind === "warning" && later.key === key && code === "id-taken",
  );
  return members.some(({ id }) => id === key) && !hasChanged(key, since) && !servesSince && !isBack;
}

/** The refusals that nothing has overtaken. Once a token has filled, other nodes have the places that were asked for. */
export function standingRefusals(record: TokenRecord): Refused[] {
  const { view } = record;
  const all = view.endedAt ? [] : eventsOfThisLife(record);
  const events = all.slice(
    all.findLastIndex(({ kind }) => ["completed", "adopted", "recovered"].includes(kind)) + 1,
  );
  const overtaking = ["registered", "repeated", "edited", "overflow", "refused"];
  return events
    .map((event, index): Refused => ({ event, since: events.slice(index + 1) }))
    .filter(
      ({ event, since }) =>
        event.kind === "refused" &&
        !since.some((later) => overtaking.includes(later.kind) && isAboutNode(event, later)),
    )
    .filter((refused) => !view.completedAt || concernsCluster(refused, view));
}

/** Who an event is about, and when. */
export function describeEvent({ node, source, at }: EventView): string {
  return `${node ? `${node} (${source})` : source} at ${at}`;
}

function explainRefusal({ event, since }: Refused, view: TokenView): Finding {
  const { code, entryKey, message, peerUrls } = event;
  const refused = `${describeEvent(event)} was refused`;
  if (view.completedAt) {
    // A script's bad write has changed nothing.
    const severity = code === "invalid-value" ? "info" : "warning";
    return finding(severity, "registration-refused", `${refused}: ${message}`);
  }
  const standing = finding("error", "registration-refused", `${refused}: ${message}`);
  if (!entryKey) return standing;
  const obstacle = view.members.find(({ key }) => key === entryKey);
  if (!obstacle || hasChanged(entryKey, since)) {
    const text = `${refused} because of an entry that has since gone or changed. If the node at ${peerUrls?.join(",")} is still to join, start etcd on it again`;
    return finding("info", "registration-refused", text);
  }
  if (obstacle.isWaiting) return standing;
  const removal = adviseRemoval(obstacle.name, removalCommand(view.url, entryKey).code);
  return { ...standing, message: `${standing.message}. ${removal}`, entryKey };
}

/** Why nodes are kept out. It never advises removing the entry of a node that is known to wait. */
export function explainRefusals(record: TokenRecord): Finding[] {
  return standingRefusals(record).map((refused) => explainRefusal(refused, record.view));
}
