/** A key's bytes, one to a character. So any key can index a map, and keys sort as in etcd. */
export type Key = string;

/** A key at one revision. */
export interface KeyState {
  key: Key;
  value: Buffer;
  modRevision: number;
  /** In decimal. */
  lease: string | undefined;
}

/** One key's part in a revision. */
export interface KeyEvent {
  key: Key;
  revision: number;
  kind: "created" | "changed" | "deleted";
}

export const keyOf = (bytes: Buffer): Key => bytes.toString("latin1");
export const bytesOf = (key: Key): Buffer => Buffer.from(key, "latin1");

/** A lease's id, of which 0 means none. */
export const leaseOf = (id: string): string | undefined => (id === "0" ? undefined : id);

/** The range of the keys with a prefix. To etcd, an end of one zero byte is no end. */
export function rangeOf(prefix: Key): { key: Buffer; rangeEnd: Buffer } {
  const stem = prefix.replace(/\xff+$/, "");
  const end = stem && stem.slice(0, -1) + String.fromCharCode(stem.charCodeAt(stem.length - 1) + 1);
  return { key: bytesOf(prefix || "\0"), rangeEnd: bytesOf(end || "\0") };
}
