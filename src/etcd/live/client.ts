import type { ChannelOptions } from "@grpc/grpc-js";
import { type Alarm, alarmKinds, parseAlarms } from "../alarms.ts";
import { idFromDecimal, idToDecimal } from "../ids.ts";
import type { ClusterMember } from "../member.ts";
import { toMember, type WireMember } from "../member.ts";
import { isAtLeast } from "../version.ts";
import type { Access } from "./access.ts";
import type { Connection } from "./connection.ts";
import { isCompacted } from "./failure.ts";
import { keysPerPage, pagesOf, type RangeRequest } from "./pages.ts";

/** What a node says of itself. */
export interface Status {
  clusterId: string;
  memberId: string;
  leaderId: string | null;
  version: string;
  revision: number;
  /** The commit index, which etcd tells before its WAL has it. */
  raftIndex: number;
  raftTerm: number;
  isLearner: boolean;
  /** 0 before etcd 3.4. */
  appliedIndex: number;
  /** None before etcd 3.4, where only `listAlarms` tells. */
  alarms: Alarm[];
  dbSize: number;
  /** Without the pages that a compaction has freed. etcd tells it from 3.4. */
  dbInUse?: number;
  /** 0 before etcd 3.6, and if there is none, which etcd tells as a negative one. */
  dbQuota: number;
}

interface Header {
  clusterId: string;
  memberId: string;
  revision: string;
}

/** A key without the prefix that it was read by, and the revision that created it. */
export interface StoredKey {
  key: string;
  value: string;
  index: number;
}

interface RangeAnswer {
  header: Header;
  kvs: { key: Buffer; value: Buffer; createRevision: string }[];
  more: boolean;
}

/**
 * One node's client port, over gRPC as etcdctl speaks it. The JSON gateway would not do: a config
 * file turns it off, and it refuses client certificates once auth is on.
 */
export class EtcdClient {
  readonly #connection: Connection;

  private constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Runs calls on a connection that is closed after them. */
  static async use<Result>(
    url: string,
    access: Access,
    calls: (client: EtcdClient) => Promise<Result>,
    options?: ChannelOptions,
  ): Promise<Result> {
    // An agent starts its etcd without waiting for gRPC to load.
    const connection = new (await import("./connection.ts")).Connection(url, access, options);
    try {
      return await calls(new EtcdClient(connection));
    } finally {
      connection.close();
    }
  }

  async status(): Promise<Status> {
    const answer = await this.#connection.call<
      { header: Header; errors: string[]; isLearner: boolean } & Record<
        | "version"
        | "leader"
        | "raftIndex"
        | "raftTerm"
        | "raftAppliedIndex"
        | "dbSize"
        | "dbSizeInUse"
        | "dbSizeQuota",
        string
      >
    >("Maintenance", "Status");
    return {
      clusterId: idFromDecimal(answer.header.clusterId),
      memberId: idFromDecimal(answer.header.memberId),
      leaderId: answer.leader === "0" ? null : idFromDecimal(answer.leader),
      version: answer.version,
      revision: Number(answer.header.revision),
      raftIndex: Number(answer.raftIndex),
      raftTerm: Number(answer.raftTerm),
      isLearner: answer.isLearner,
      appliedIndex: Number(answer.raftAppliedIndex),
      alarms: parseAlarms(answer.errors),
      dbSize: Number(answer.dbSize),
      dbInUse: Number(answer.dbSizeInUse),
      dbQuota: Math.max(Number(answer.dbSizeQuota), 0),
    };
  }

  async listAlarms(): Promise<Alarm[]> {
    const { alarms } = await this.#connection.call<{
      alarms: { memberID: string; alarm: number }[];
    }>("Maintenance", "Alarm");
    return alarms.flatMap(({ memberID, alarm }) => {
      const kind = alarmKinds[alarm - 1];
      return kind ? { kind, memberId: idFromDecimal(memberID) } : [];
    });
  }

  async disarm({ kind, memberId }: Alarm): Promise<void> {
    const alarm = alarmKinds.indexOf(kind) + 1;
    await this.#connection.call("Maintenance", "Alarm", {
      action: 2,
      memberID: idToDecimal(memberId),
      alarm,
    });
  }

  /** Drops the revisions before one, or every old one. Resolves to false if they were gone already. */
  async compact(before?: number): Promise<boolean> {
    const revision = before ?? (await this.status()).revision;
    return this.#connection.call("KV", "Compact", { revision, physical: true }).then(
      () => true,
      (error: Error) => {
        if (!isCompacted(error)) throw error;
        return false;
      },
    );
  }

  /** Whether a compaction would free nothing: each revision made one key, or all but the last are gone. It only counts. */
  async hasNoHistory(): Promise<boolean> {
    const all = { key: Buffer.of(0), rangeEnd: Buffer.of(0), countOnly: true };
    const now = await this.#connection.call<{ header: Header; count: string }>("KV", "Range", all);
    const before = Number(now.header.revision) - 1;
    if (Number(now.count) === before) return true;
    return this.#connection
      .call("KV", "Range", { ...all, revision: before })
      .then(() => false, isCompacted);
  }

  async defragment(): Promise<void> {
    await this.#connection.call("Maintenance", "Defragment");
  }

  /** A number that changes with the users and roles, as the revision does not. 3.4 can only hash its whole db. */
  async authVersion(version: string): Promise<number> {
    return isAtLeast(version, 5)
      ? Number(
          (await this.#connection.call<{ authRevision: string }>("Auth", "AuthStatus"))
            .authRevision,
        )
      : (await this.#connection.call<{ hash: number }>("Maintenance", "Hash")).hash;
  }

  /** The db, and then its SHA-256. It has no time-out but the signal. */
  async *streamSnapshot(signal: AbortSignal): AsyncGenerator<Buffer> {
    const pieces = this.#connection.stream<{ blob: Buffer }>("Maintenance", "Snapshot", signal);
    for await (const { blob } of pieces) yield blob;
  }

  /** This node's own view. A learner refuses it. */
  async members(): Promise<ClusterMember[]> {
    const { members } = await this.#connection.call<{ members: (WireMember & { ID: string })[] }>(
      "Cluster",
      "MemberList",
    );
    return members.map((member) => toMember(idFromDecimal(member.ID), member));
  }

  /** Resolves once this node has applied all that its cluster has committed, which takes a quorum. */
  async catchUp(): Promise<void> {
    await this.#connection
      .call("KV", "Range", { key: Buffer.from("health"), countOnly: true })
      .catch((error: Error) => {
        // etcd checks these only after it has caught up.
        if (!/permission denied|user name is empty|corrupt cluster/.test(error.message))
          throw error;
      });
  }

  /** Changes nothing, and needs the root role as a membership change does. */
  async checkIsRoot(): Promise<void> {
    await this.#connection.call("Auth", "UserList");
  }

  async addLearner(peerUrls: readonly string[]): Promise<void> {
    await this.#connection.call("Cluster", "MemberAdd", { peerURLs: peerUrls, isLearner: true });
  }

  async promote(id: string): Promise<void> {
    await this.#connection.call("Cluster", "MemberPromote", { ID: idToDecimal(id) });
  }

  async remove(id: string): Promise<void> {
    await this.#connection.call("Cluster", "MemberRemove", { ID: idToDecimal(id) });
  }

  async updateUrls(id: string, peerUrls: readonly string[]): Promise<void> {
    await this.#connection.call("Cluster", "MemberUpdate", {
      ID: idToDecimal(id),
      peerURLs: peerUrls,
    });
  }

  /** Only the leader takes this. */
  async moveLeader(id: string): Promise<void> {
    await this.#connection.call("Maintenance", "MoveLeader", { targetID: idToDecimal(id) });
  }

  /** One key's value, if there is such a key. */
  async read(key: string): Promise<string | undefined> {
    const request = { key: Buffer.from(key) };
    return (
      await this.#connection.call<RangeAnswer>("KV", "Range", request)
    ).kvs[0]?.value.toString();
  }

  /** The keys with a prefix that ends in a slash, in order of creation. */
  async readPrefix(prefix: string): Promise<StoredKey[]> {
    const keys: StoredKey[] = [];
    for await (const page of this.readPages(prefix)) keys.push(...page);
    return keys.sort((a, b) => a.index - b.index);
  }

  /** The keys with a prefix that ends in a slash, a page at a time and all as of one revision. */
  async *readPages(prefix: string): AsyncGenerator<StoredKey[]> {
    const rangeEnd = Buffer.from(`${prefix.slice(0, -1)}0`);
    const first = { key: Buffer.from(prefix), rangeEnd, limit: keysPerPage };
    let revision = "0";
    const read = (request: RangeRequest): Promise<RangeAnswer> =>
      this.#connection.call("KV", "Range", { ...request, revision });
    for await (const page of pagesOf(first, read)) {
      if (revision === "0") revision = page.header.revision;
      yield page.kvs.map(({ key, value, createRevision }) => ({
        key: key.toString().slice(prefix.length),
        value: value.toString(),
        index: Number(createRevision),
      }));
    }
  }

  /** Hashes are comparable at one revision and one compaction. */
  hashKeys(revision: number): Promise<{ hash: number; compactRevision: string }> {
    return this.#connection.call("Maintenance", "HashKV", { revision });
  }
}

/** Whether the node at a client URL is in touch with a quorum. */
export function isServingAt(url: string, access: Access): Promise<boolean> {
  return EtcdClient.use(url, access, (client) => client.catchUp().then(() => true)).catch(
    () => false,
  );
}
