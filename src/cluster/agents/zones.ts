// How voters are spread over zones. Founding, joining and health all go by this.

/** A node, or what is known of one. */
export interface Zoned {
  zone?: string | undefined;
}

/**
 * How many voters a node would share its zone with. The lowest spreads them best. A node without
 * a zone may be in the fullest, so it is never preferred, and where no voter has one all are equal.
 */
export function crowding({ zone }: Zoned, voters: readonly Zoned[]): number {
  if (zone !== undefined) return voters.filter((voter) => voter.zone === zone).length;
  return Math.max(0, ...voters.map((voter) => (voter.zone ? crowding(voter, voters) : 0)));
}

/** The candidates, with those that spread the voters best first. */
export function bySpread<Node extends Zoned>(
  candidates: readonly Node[],
  voters: readonly Zoned[],
): Node[] {
  return candidates.toSorted((a, b) => crowding(a, voters) - crowding(b, voters));
}

/** The candidates that spread the voters better than this node, the best first. */
export function betterThan<Node extends Zoned>(
  node: Zoned,
  candidates: readonly Node[],
  voters: readonly Zoned[],
): Node[] {
  const own = crowding(node, voters);
  return bySpread(candidates, voters).filter((other) => crowding(other, voters) < own);
}

/** Whether a cluster of `size` has no quorum without so many voters. */
export function costsQuorum(count: number, size: number): boolean {
  return count >= size / 2;
}
