import { isDeletion } from "../../discovery/entries/history.ts";
import type { Refusal, RefusalCode } from "../../discovery/refusal.ts";
import type { Entry, Token } from "../../discovery/token.ts";

// Scripts grep this JSON, so the order of keys is the original server's.

/** A key or a directory in an answer. */
export interface KeyNode {
  key: string;
  value?: string | undefined;
  dir?: true;
  nodes?: KeyNode[] | undefined;
  modifiedIndex: number;
  createdIndex: number;
}

/** An entry below the token at `root`. */
export function entryNode(root: string, entry: Entry): KeyNode {
  return {
    key: `${root}/${entry.key}`,
    value: isDeletion(entry) ? undefined : entry.value,
    modifiedIndex: entry.revision,
    createdIndex: entry.createdRevision,
  };
}

/** The token's `_config/size`. */
export function sizeNode(root: string, { size, sizeRevision, firstRevision }: Token): KeyNode {
  return {
    key: `${root}/_config/size`,
    value: String(size),
    modifiedIndex: sizeRevision,
    createdIndex: firstRevision,
  };
}

/** A directory, which is as old as its token. */
export function directoryNode(key: string, { firstRevision }: Token, nodes: KeyNode[]): KeyNode {
  return {
    key,
    dir: true,
    nodes: nodes.length > 0 ? nodes : undefined,
    modifiedIndex: firstRevision,
    createdIndex: firstRevision,
  };
}

/** The body of a successful answer. */
export function renderAnswer(action: string, node: KeyNode, prevNode?: KeyNode): string {
  return `${JSON.stringify({ action, node, prevNode })}\n`;
}

/** The body that reports a write or a deletion, to its author or to a watcher. */
export function renderEvent(root: string, event: Entry, previous: Entry | undefined): string {
  return renderAnswer(event.action, entryNode(root, event), previous && entryNode(root, previous));
}

/** An error in etcd's v2 terms. */
export type ErrorKind = readonly [status: number, errorCode: number, message: string];

const notFound: ErrorKind = [404, 100, "Key not found"];
const invalidField: ErrorKind = [400, 209, "Invalid field"];

const errorKinds: Partial<Record<RefusalCode, ErrorKind>> = {
  "token-not-found": notFound,
  "token-gone": notFound,
  "key-not-found": notFound,
  "compare-failed": [412, 101, "Compare failed"],
  "key-exists": [412, 105, "Key already exists"],
  "watch-outdated": [400, 401, "The event in requested index is outdated and cleared"],
  "too-large": [413, 209, "Invalid field"],
  unauthorized: [401, 110, "The request requires user authentication"],
  "rate-limited": [429, 300, "Too many requests"],
  unavailable: [503, 300, "Service unavailable"],
};

/** A fault that only the v2 protocol has a code for. */
export class ProtocolError extends Error {
  readonly kind: ErrorKind;

  constructor(kind: ErrorKind, cause: string) {
    super(cause);
    this.kind = kind;
  }
}

/** A refusal of a request for `key`. etcd prints the cause in its log, so it holds the fix. */
export function translateRefusal({ code, message }: Refusal, key: string): ProtocolError {
  const kind = errorKinds[code] ?? invalidField;
  if (code === "key-not-found" || code === "key-exists") return new ProtocolError(kind, key);
  return new ProtocolError(kind, kind === notFound ? `${key}: ${message}` : message);
}

/** The body of an error. */
export function renderError({ kind, message: cause }: ProtocolError, index: number): string {
  const [, errorCode, message] = kind;
  return `${JSON.stringify({ errorCode, message, cause, index })}\n`;
}
