/** Made-up members, dirs and surveys for table tests. Nothing here is ever contacted. */

export const member = (name, changes = {}) => ({
  id: name,
  name,
  peerUrls: [`http://${name}:2380`],
  clientUrls: [`http://${name}:2379`],
  isLearner: false,
  ...changes,
});

export const blankDir = {
  path: "/d",
  walDir: "/d/member/wal",
  exists: true,
  holder: { isHeld: false },
  faults: [],
  wal: null,
  db: null,
  snapshot: null,
  record: null,
  oldestFileAt: null,
  proxyPeerUrls: [],
  otherNames: [],
  mayHoldData: false,
  clusterVersion: "3.6.0",
};

/** The stopped dir of one member of cluster c1. */
export const memberDir = (self, members, { wal = {}, ...changes } = {}) => ({
  ...blankDir,
  hasMember: true,
  hasWal: true,
  mayHoldData: true,
  wal: {
    ...{ memberId: self.id, clusterId: "c1", term: 2, lastTerm: 2, commit: 50, lastIndex: 50 },
    ...{ bootedAt: null, founders: [], fingerprints: [], ...wal },
  },
  membership: { members, removedIds: [], pending: [] },
  ...changes,
});

/** A cluster that its first member leads, in which these answer. */
export const liveCluster = (members, up = members, changes = {}) => ({
  clusterId: "c1",
  leaderId: members[0]?.id,
  members,
  nodes: up.map(({ id, clientUrls }) => ({
    ...{ memberId: id, url: clientUrls[0], leaderId: members[0].id },
    ...{ raftIndex: 100, version: "3.6.1" },
  })),
  alarms: [],
  keysAgree: true,
  ...changes,
});

/** Each member's peer port in one state. */
export const peerProbes = (members, state, changes = {}) =>
  members.map(({ peerUrls }) => ({
    ...{ url: peerUrls[0], state, clusterId: null, members: [], status: null, failure: state },
    ...changes,
  }));

/** A token that stands for cluster c1. */
export const tokenView = (changes = {}) => ({
  ...{
    token: "t",
    url: "http://muster/t",
    state: "complete",
    clusterId: "c1",
    size: 3,
    targetSize: 3,
  },
  ...{ life: 1, clusterLife: 1, clusterLifeId: "aaaaaaaaaaaaaaaa-1", isAdopted: false },
  ...{ members: [], founders: [], agents: [], left: [], lineage: [], roster: null },
  ...{ adoptedLifeIds: [], marks: [], inquiries: [], drain: null, recovery: null },
  health: { status: "unknown", voters: 0, votersUp: 0, problems: [], members: [] },
  ...changes,
});

/** A life in which cluster c1 formed, and that has ended. */
export const endedLife = (changes = {}) => ({
  ...{ token: "t", life: 1, lifeId: "aaaaaaaaaaaaaaaa-1", clusterId: "c1", members: [] },
  ...{ endedBy: "reset", endedAt: "2030-01-01T00:00:00Z", completedAt: "2029-01-01T00:00:00Z" },
  ...changes,
});

/** What an agent noted in the token's first life. */
export const agentRecord = (phase = "member", changes = {}) => ({
  ...{ token: "t", life: 1, lifeId: "aaaaaaaaaaaaaaaa-1", phase, clusterId: "c1" },
  ...changes,
});

/** A node's settings, with `initial-cluster` listing these members. */
export const nodeConfig = (self, listed = [], changes = {}) => ({
  ...{
    name: self.name,
    peerUrls: self.peerUrls,
    clientUrls: [],
    faults: [],
    files: [],
    unit: null,
  },
  settings:
    listed.length > 0
      ? { "initial-cluster": listed.map(({ name, peerUrls }) => `${name}=${peerUrls[0]}`).join() }
      : {},
  ...changes,
});
