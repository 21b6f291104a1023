import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import crc32c from "crc-32/crc32c.js";
import protobuf from "protobufjs/minimal.js";
import { scratchDir } from "../../support/scratch.ts";

export const memberId = "5feaf14fb53a3634";
export const clusterId = "64cec43dfc8f0612";
export const bootedAt = Date.UTC(2016, 5, 1);

/** A protobuf message from field numbers and values. */
export function encode(fields) {
  const writer = protobuf.Writer.create();
  for (const [field, value] of Object.entries(fields)) {
    if (typeof value === "string" || Buffer.isBuffer(value))
      writer.uint32(Number(field) * 8 + 2).bytes(Buffer.from(value));
    else writer.uint32(Number(field) * 8).uint64(String(value));
  }
  return Buffer.from(writer.finish());
}

const big = (id) => BigInt(`0x${id}`);
const hex = (number) => number.toString(16).padStart(16, "0");
export const peerUrlOf = (id) => `http://${id}.example:2380`;

export const metadata = (id = memberId) => [1, encode({ 1: big(id), 2: big(clusterId) })];
export const entry = (term, index, data, kind = 0) => [
  2,
  encode({ 1: kind, 2: term, 3: index, 4: data }),
];
export const hardState = (term, commit) => [3, encode({ 1: term, 2: big(memberId), 3: commit })];
export const marker = (term, index) => [5, encode({ 1: index, 2: term })];

export const v2Request = (method, path = "", value = "", id = 1n) =>
  encode({ 1: id, 2: method, 3: path, 4: value, 5: 0 });
export const v3Request = (field, body = "") => encode({ [field]: body, 100: encode({ 1: 1 }) });

export function memberChange(term, index, action, id, extra = {}) {
  const json = JSON.stringify({ peerURLs: [peerUrlOf(id)], ...extra });
  return entry(term, index, encode({ 1: 0, 2: action, 3: big(id), 4: json }), 1);
}

const attributes = JSON.stringify({ name: "n1", clientURLs: ["http://n1.example:2379"] });
const requestId = (0x3634n << 48n) | (BigInt(bootedAt % 2 ** 40) << 8n) | 1n;

/** Entries 1 to 5 of an etcd 2.3 that formed a cluster by itself. */
export const bootstrap = [
  metadata(),
  marker(0, 0),
  memberChange(1, 1, 0, memberId, { name: "n1" }),
  entry(2, 2, ""),
  entry(2, 3, v2Request("PUT", `/0/members/${memberId}/attributes`, attributes, requestId)),
  entry(2, 4, v2Request("PUT", "/0/version", "2.3.0")),
  entry(2, 5, v2Request("SYNC")),
  hardState(2, 5),
];

/** A segment as etcd 2 frames it, or with the padding of later versions. */
export function segment(records, { seed = 0, isPadded = false } = {}) {
  let crc = seed;
  const frames = [[4], ...records].flatMap(([type, data]) => {
    if (data) crc = crc32c.buf(data, crc) >>> 0;
    const record = encode({ 1: type, 2: crc, ...(data && { 3: data }) });
    const padding = isPadded ? -record.length & 7 : 0;
    const length = Buffer.alloc(8);
    length.writeUInt32LE(record.length);
    if (padding) length[7] = 0x80 | padding;
    return [length, record, Buffer.alloc(padding)];
  });
  return { bytes: Buffer.concat(frames), crc };
}

export const segmentPath = (sequence = 0, index = 0) =>
  `member/wal/${hex(sequence)}-${hex(index)}.wal`;
export const snapshotPath = (term, index) => `member/snap/${hex(term)}-${hex(index)}.snap`;

function storeNode(path, content) {
  const isFile = typeof content === "string";
  const children = Object.entries(isFile ? {} : content).map(([name, child]) => [
    name,
    storeNode(join(path, name), child),
  ]);
  return {
    Path: path,
    Value: isFile ? content : "",
    Children: isFile ? null : Object.fromEntries(children),
  };
}

/** A `.snap` file of that cluster. `folders` are the v2 store's, beside the cluster's own. */
export function snapshot(term, index, folders = {}, version = "2.3.0") {
  const raftAttributes = JSON.stringify({ peerURLs: [peerUrlOf(memberId)] });
  const cluster = { members: { [memberId]: { attributes, raftAttributes } }, version };
  const Root = storeNode("/", { 0: cluster, 1: {}, ...folders });
  const json = JSON.stringify({ Root, WatcherHub: { EventHistory: {} } });
  const payload = encode({ 1: json, 2: encode({ 2: index, 3: term }) });
  return encode({ 1: crc32c.buf(payload) >>> 0, 2: payload });
}

/** Writes files, by their paths within a folder. */
export function dirWith(files, folder = scratchDir()) {
  for (const [path, bytes] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes);
  }
  return folder;
}
