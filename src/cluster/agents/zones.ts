// How voters are spread over zones. Founding, joining and health all go by this.

/** A node, or what is known of one. */
export interface Zoned {
  zone?: string | undefined;
}

/**
 * How many voters a node would share its zone with. The lowest spreads them best. A node without
 * a zone may be in the fullest, so it is never preferred, and where no voter has one all are equal.
 */
export function crowding(node: Zoned, voters: readonly Zoned[]): number {
  return crowdingAmong(voters)(node);
}

function crowdingAmong(voters: readonly Zoned[]): (node: Zoned) => number {
  const counts = new Map<string, number>();
  for (const { zone } of voters) if (zone) counts.set(zone, (counts.get(zone) ?? 0) + 1);
  const most = Math.max(0, ...counts.values());
  return ({ zone }) => (zone === undefined ? most : (counts.get(zone) ?? 0));
}

/** The candidates, with those that spread the voters best first. */
export function bySpread<Node extends Zoned>(
  candidates: readonly Node[],
  voters: readonly Zoned[],
): Node[] {
  const crowdingOf = crowdingAmong(voters);
  return candidates.toSorted((a, b) => crowdingOf(a) - crowdingOf(b));
}

/** The candidates that spread the voters better than this node, the best first. */
export function betterThan<Node extends Zoned>(
  node: Zoned,
  candidates: readonly Node[],
  voters: readonly Zoned[],
): Node[] {
  const crowdingOf = crowdingAmong(voters);
  return bySpread(candidates, voters).filter((other) => crowdingOf(other) < crowdingOf(node));
}

/** How many voters a cluster of `size` can lose, and keep its quorum. */
export function failuresSurvived(size: number): number {
  return Math.ceil(size / 2) - 1;
}

/** Whether a cluster of `size` has no quorum without so many voters. */
export function costsQuorum(count: number, size: number): boolean {
  return count > failuresSurvived(size);
}
