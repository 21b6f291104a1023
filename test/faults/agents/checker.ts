import { idToDecimal } from "../../../src/etcd/ids.ts";

const violation = (kind, detail) => [{ kind, detail }];
const describe = ({ key, clusterId, revision }) =>
  `${key} is revision ${revision} of cluster ${clusterId}`;
const listOf = (items) => items.toSorted().join(", ");

/** A rollback undoes exactly the old cluster's writes above its snapshot's revision. */
export function noteRollback(writes, { clusterId, revision }) {
  for (const write of writes)
    if (write.clusterId === clusterId && write.revision > revision) write.isUndone = true;
}

/** Every key that was acknowledged before a member was read is there, unless a recovery said otherwise. None that a rollback undid is, and all hash alike. */
export function checkKeys(writes, readings) {
  const lost = readings.flatMap(({ node, start, keys }) => {
    const held = new Set(keys);
    const missing = writes.filter(
      ({ key, end, mayBeLost, isUndone }) =>
        end < start && !mayBeLost && !isUndone && !held.has(key),
    );
    const kept = writes.find(({ key, isUndone }) => isUndone && held.has(key));
    return [
      ...(missing[0]
        ? violation(
            "lost key",
            `${node} lacks ${missing.length}, the first being ${missing[0].key}`,
          )
        : []),
      ...(kept ? violation("undone key", `${node} has ${kept.key}, which a rollback undid`) : []),
    ];
  });
  if (new Set(readings.map(({ hash }) => hash)).size <= 1) return lost;
  const hashes = readings.map(({ node, hash }) => `${node} has ${hash}`);
  return [...lost, ...violation("unlike hashes", listOf(hashes))];
}

/**
 * One cluster gives each revision once, and in the order of time. Ids alone would not tell, as a
 * cluster that splits off on an old copy has the id of the real one.
 */
function checkOrder(writes) {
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

/** One cluster takes writes at a time. Only a recovery brings another, with higher revisions where etcd can raise them. */
export function checkOneCluster(writes, { recoveredIds = [], canBump = false } = {}) {
  const eraOf = ({ clusterId }) => recoveredIds.indexOf(clusterId) + 1;
  const eras = [null, ...recoveredIds].map((_, era) =>
    writes.filter((write) => eraOf(write) === era),
  );
  const most = (some, field) => some.reduce((a, b) => (b[field] > a[field] ? b : a));
  const used = eras.filter(({ length }) => length > 0);
  const changes = used.slice(1).flatMap((after, place) => {
    const [latest, highest] = [most(used[place], "start"), most(used[place], "revision")];
    const early = after.find(({ end }) => end < latest.start);
    const low = canBump && after.find(({ revision }) => revision <= highest.revision);
    if (early) return violation("two clusters", `${describe(early)}, and then ${describe(latest)}`);
    return low ? violation("revision went back", `${describe(highest)}, and ${describe(low)}`) : [];
  });
  return [...eras.flatMap(checkOrder), ...changes];
}

/**
 * Whole is `size` voters that have each taken a write, and that agree with each other and with the
 * token on who they are and which cluster. Their agents supervise, and all others stand by.
 */
export function checkWhole({ size, nodes, token }) {
  const notWhole = (detail) => violation("not whole", detail);
  const members = nodes.filter(({ hasWritten }) => hasWritten);
  if (members.length !== size)
    return notWhole(`[${listOf(members.map(({ name }) => name))}] take writes, and ${size} should`);
  if (!token) return notWhole("the service does not answer");
  const stranger = members.find(
    ({ clusterId }) => clusterId !== idToDecimal(token.clusterId ?? "0"),
  );
  if (stranger)
    return notWhole(
      `the token stands for ${token.clusterId}, which is not ${stranger.name}'s cluster`,
    );
  if (token.health.status === "down") return notWhole("the service calls the cluster down");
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
