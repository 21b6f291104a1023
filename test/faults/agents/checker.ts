const violation = (kind, detail) => [{ kind, detail }];
const listOf = (items) => items.toSorted().join(", ");

/** Every key that was acknowledged before a member was read is there, and all hash alike. */
export function checkKeys(writes, readings) {
  const lost = readings.flatMap(({ node, start, keys }) => {
    const held = new Set(keys);
    const missing = writes.filter(({ key, end }) => end < start && !held.has(key));
    return missing.length === 0
      ? []
      : violation("lost key", `${node} lacks ${missing.length}, the first being ${missing[0].key}`);
  });
  if (new Set(readings.map(({ hash }) => hash)).size <= 1) return lost;
  const hashes = readings.map(({ node, hash }) => `${node} has ${hash}`);
  return [...lost, ...violation("unlike hashes", listOf(hashes))];
}

/**
 * One cluster gives each revision once, and in the order of time. Ids alone would not tell, as a
 * cluster that splits off on an old copy has the id of the real one.
 */
export function checkOneCluster(writes) {
  const describe = ({ key, clusterId, revision }) =>
    `${key} is revision ${revision} of cluster ${clusterId}`;
  let earliest = null;
  let previous = null;
  for (const write of writes.toSorted((a, b) => b.revision - a.revision)) {
    const isClash =
      previous && (previous.revision === write.revision || previous.clusterId !== write.clusterId);
    // Of the higher revisions, `earliest` is the one that was answered first.
    const rival = isClash ? previous : earliest?.end < write.start && earliest;
    if (rival) return violation("two clusters", `${describe(rival)}, and ${describe(write)}`);
    if (!earliest || write.end < earliest.end) earliest = write;
    previous = write;
  }
  return [];
}

/**
 * Whole is `size` voters that have each taken a write, and that agree with each other and with the
 * token on who they are. Their agents supervise, and all others stand by.
 */
export function checkWhole({ size, nodes, token }) {
  const notWhole = (detail) => violation("not whole", detail);
  const members = nodes.filter(({ hasWritten }) => hasWritten);
  if (members.length !== size)
    return notWhole(`[${listOf(members.map(({ name }) => name))}] take writes, and ${size} should`);
  const wanted = listOf(members.map(({ name, peerUrl }) => `${name}=${peerUrl}`));
  for (const { name, roster } of [
    ...members,
    { name: "the token", roster: token.roster?.members },
  ]) {
    const listed = listOf(
      (roster ?? []).map(
        (each) => `${each.name}=${each.peerUrls}${each.isLearner ? " (learner)" : ""}`,
      ),
    );
    if (listed !== wanted) return notWhole(`${name} lists [${listed}], not [${wanted}]`);
  }
  for (const { name, peerUrl, hasWritten } of nodes) {
    const agent = token.agents.find(
      (each) => each.isLive && each.name === name && each.peerUrls.includes(peerUrl),
    );
    if (agent?.activity !== (hasWritten ? "supervise" : "stand-by"))
      return notWhole(
        `${name}'s agent ${agent ? `says ${agent.activity}: ${agent.detail}` : "is silent"}`,
      );
  }
  return [];
}
