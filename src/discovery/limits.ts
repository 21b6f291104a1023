/** Every bound on what clients can make the service hold. */
export const limits = {
  maxSize: 255,
  entriesPerToken: 1024,
  valueBytes: 4 * 1024,
  /** For an HTTP body, and for a gRPC message. */
  bodyBytes: 64 * 1024,
  /** For a body that lists a cluster's members: the most there can be, with four long URLs each. */
  rosterBodyBytes: 512 * 1024,
  /** For a token's whole path, and for an entry's key. */
  nameBytes: 256,
  /** Overwritten and deleted entries kept for watches from an old index. */
  pastEntries: 128,
  timelineEvents: 100,
  /** In one heartbeat. */
  upkeepSteps: 8,
  labels: 16,
  /** Characters of what an agent says of a failure or an obstacle. */
  sentenceLength: 1024,
  /** Characters of an order's reason. */
  reasonLength: 500,
  ancestors: 16,
  /** High-water marks that are never evicted. A member has a second once its dir gets a new secret. */
  keptMarks: 512,
  keptMarksPerMember: 2,
  /** Other marks, of which the longest silent goes. */
  spareMarks: 64,
  /** Agents of other clusters that a token remembers. */
  strays: 16,
  /** Zones that a cluster remembers after their voters have gone. */
  lostZones: 8,
  /** Agents whose answers to one question are kept, and so the nodes of one recovery. */
  answers: 32,
  /** In one agent's answer. */
  listedSnapshots: 100,
  /** Names and addresses that one token is found by. */
  searchKeys: 2048,
  leaseDuration: 10 * 60_000,
  /** Tokens being made at one moment. */
  pendingMints: 128,
  storedTokens: 10_000_000,
  /** Also the cap on gRPC watch streams. */
  openWatches: 100_000,
  streamsPerConnection: 256,
  watchesPerStream: 16,
  /** Responses that a stream's client may leave unread. */
  unreadResponses: 256,
} as const;

const kibibytes = (count: number): number => count * 1024;

/** The bytes of JSON that each list of a token or its cluster may take. */
export const listBytes = {
  /** What belongs to members: enough for 255, each with a name and four URLs of the greatest length. */
  members: kibibytes(352),
  /** The same for their agents' reports. */
  agents: kibibytes(512),
  /** Hidden keys and overflow. */
  otherEntries: kibibytes(256),
  /** What is no member's. */
  rest: kibibytes(64),
  /** Standbys take part in a recovery, and each lists its snapshots. */
  otherAnswers: kibibytes(192),
} as const;

/** The caps that span tokens. */
export interface Capacity {
  pendingMints: number;
  storedTokens: number;
  openWatches: number;
}
