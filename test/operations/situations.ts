/** Made-up situations, in which nothing is ever contacted. */

export const member = (number, changes = {}) => ({
  id: `a${number}`,
  name: `n${number}`,
  peerUrls: [`http://n${number}.example:2380`],
  clientUrls: [`http://n${number}.example:2379`],
  isLearner: false,
  ...changes,
});

export const request = (number, host = `n${number}`) => ({
  name: `n${number}`,
  peerUrl: `http://${host}.example:2380`,
});

export const three = [member(1), member(2), member(3)];

export const probe = (url, state, changes = {}) => ({
  url,
  state,
  clusterId: null,
  members: [],
  status: null,
  failure: null,
  ...changes,
});

export function situation(changes = {}) {
  const hosts = {
    supervisor: { kind: "systemd", unit: "etcd", unitDir: "/units" },
    program: "etcd",
    dataDir: "/data",
    flags: [],
  };
  const survey = { probes: [], clusters: [] };
  return {
    hosts,
    survey,
    token: null,
    snapshot: null,
    dir: null,
    etcdctlFlags: [],
    nonce: "fresh",
    ...changes,
  };
}

/** A cluster that its first member leads. */
export function live({
  members = three,
  down = [],
  version = "3.5.1",
  keysAgree = true,
  ...changes
} = {}) {
  const nodes = members
    .filter(({ name }) => !down.includes(name))
    .map(({ id, clientUrls: [url] }) => ({ url, memberId: id, leaderId: "a1", version }));
  const probes = nodes.map((status) => probe(status.url, "answered", { status, members }));
  const clusters = [
    { clusterId: "c1", leaderId: "a1", members, nodes, isNamed: true, keysAgree, alarms: [] },
  ];
  return situation({ survey: { probes, clusters }, ...changes });
}

/** No leader; each peer port is in this state. */
export function leaderless(state, changes = {}, ...more) {
  const probes = [...three.map(({ peerUrls }) => probe(peerUrls[0], state)), ...more];
  return situation({ survey: { probes, clusters: [] }, dir: dir(), ...changes });
}

export const dir = (changes = {}) => ({
  path: "/data",
  walDir: "/data/member/wal",
  exists: true,
  faults: [],
  wal: { memberId: "a1", clusterId: "c1", lastTerm: 2, lastIndex: 20, commit: 20 },
  db: { consistentIndex: 20, hasData: true },
  membership: { members: three },
  clusterVersion: "3.4.0",
  ...changes,
});

export const token = (
  view = {},
  setup = { v3: { token: "t", endpoint: "muster.example:8088" } },
) => ({
  url: "http://muster.example/t",
  view: { state: "unused", size: 3, clusterId: null, members: [], ...view },
  setup,
});
