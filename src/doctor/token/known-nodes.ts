import type { ListedNode } from "../../api/present-members.ts";
import { presentMembers } from "../../api/present-members.ts";
import type { TokenView } from "../../api/token-view.ts";
import type { Reason } from "../../api/verdicts.ts";
import { standingRefusals } from "./refusals.ts";
import { eventsOfThisLife, isWhole, type TokenRecord } from "./token-record.ts";

/** A node, and what its token's record suggests of it. */
export interface KnownNode {
  member: ListedNode;
  clusterId: string | null;
  reason: Reason;
}

/** Nodes change their address or their name between lives, but seldom both. */
function traitsOf({ name, peerUrls }: ListedNode): string[] {
  return [`name ${name}`, ...peerUrls.map((url) => `url ${url}`)];
}

function knownAs(members: ListedNode[], clusterId: string | null, reason: Reason): KnownNode[] {
  return members.map((member) => ({ member, clusterId, reason }));
}

function findPresentNodes(record: TokenRecord): KnownNode[] {
  const { view } = record;
  const lostIds = standingRefusals(record).flatMap(({ event: { code, key } }) =>
    view.completedAt && code === "key-exists" ? (key ?? []) : [],
  );
  const reasonOf = ({ id }: ListedNode): Reason => {
    if (view.state === "rotated")
      return view.completedAt ? "token-rotated" : "token-never-completed";
    return lostIds.includes(id ?? "") ? "lost-disk" : "registered";
  };
  return [
    ...presentMembers(view).flatMap((each) => knownAs([each], view.clusterId, reasonOf(each))),
    ...knownAs(view.overflow, null, "overflow"),
  ];
}

/** The nodes of earlier lives that are not present, each as it was last seen. */
function findEarlierNodes(record: TokenRecord, present: readonly KnownNode[]): KnownNode[] {
  const { view } = record;
  const events = eventsOfThisLife(record);
  // Lives before a recovery do not count: its nodes return by themselves, and the others were declared lost.
  const recovered = view.lineage.findIndex(({ recoveryId }) => recoveryId !== undefined);
  const lives = view.lineage.slice(0, recovered === -1 ? undefined : recovered);
  const all = (view.endedAt ? [] : lives).flatMap((life) => [
    ...knownAs(
      life.members,
      life.clusterId,
      life.completedAt ? "not-back" : "token-never-completed",
    ),
    ...knownAs(life.overflow, null, "overflow"),
  ]);
  const ofFounders = new Set(view.founders.flatMap(traitsOf));
  // A node whose entry a script has since deleted did come back, and so has nothing old to wipe.
  const cameBack = ({ member, reason }: KnownNode): boolean =>
    reason === "not-back" &&
    (traitsOf(member).some((trait) => ofFounders.has(trait)) ||
      events.some(({ kind, node }) => kind === "registered" && node === member.name));
  return withoutRepeats(all, present).map((known) =>
    cameBack(known) ? { ...known, clusterId: null, reason: "registered" } : known,
  );
}

function withoutRepeats(nodes: readonly KnownNode[], known: readonly KnownNode[]): KnownNode[] {
  const taken = new Set(known.flatMap(({ member }) => traitsOf(member)));
  return nodes.filter(({ member }) => {
    const traits = traitsOf(member);
    if (traits.some((trait) => taken.has(trait))) return false;
    for (const trait of traits) taken.add(trait);
    return true;
  });
}

/** Whether other nodes have the place that a node of an earlier life could have taken. */
function isReplaced({ reason }: KnownNode, view: TokenView): boolean {
  if (reason === "token-never-completed") return view.state === "complete";
  return reason !== "registered" && isWhole(view);
}

/** Every node that still concerns the token. */
export function findKnownNodes(record: TokenRecord): KnownNode[] {
  const present = withoutRepeats(findPresentNodes(record), []);
  const earlier = findEarlierNodes(record, present);
  return [...present, ...earlier.filter((node) => !isReplaced(node, record.view))];
}

/** The members of earlier clusters that the diagnosis leaves out, because the token's is whole. */
export function findFormerMembers(view: TokenView): KnownNode[] {
  const record: TokenRecord = { view, timeline: [], watchers: 0 };
  return findEarlierNodes(record, findPresentNodes(record)).filter(
    (node) => node.reason === "not-back" && isReplaced(node, view),
  );
}
