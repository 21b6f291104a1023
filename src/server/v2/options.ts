import type { Conditions } from "../../discovery/entries/conditions.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { ProtocolError } from "./answers.ts";

/** The fields of a v2 request. */
export interface KeyOptions {
  value: string;
  conditions: Conditions;
  wait: boolean;
  waitIndex: number | undefined;
  recursive: boolean;
  sorted: boolean;
  dir: boolean;
  /** The read carries the three flags that etcd's discovery client always sends. */
  isFromEtcd: boolean;
}

/** A boolean field, in any of Go's spellings. */
export function readFlag(fields: URLSearchParams, name: string): boolean | undefined {
  const text = fields.get(name);
  if (text === null) return undefined;
  if (/^(1|t|true)$/i.test(text)) return true;
  if (/^(0|f|false)$/i.test(text)) return false;
  throw new Refusal("invalid-request", `invalid value for "${name}"`);
}

/** An index field, where 0 means none. */
function readIndex(fields: URLSearchParams, name: string): number | undefined {
  const text = fields.get(name) ?? "0";
  if (/^\d{1,20}$/.test(text)) return Number(text) || undefined;
  throw new ProtocolError(
    [400, 203, "The given index in POST form is not a number"],
    `invalid value for "${name}"`,
  );
}

/** Reads and checks the fields of a request. */
export function readOptions(fields: URLSearchParams, method: string | undefined): KeyOptions {
  const prevValue = fields.get("prevValue") ?? undefined;
  if (prevValue === "") {
    throw new ProtocolError(
      [400, 201, "PrevValue is Required in POST form"],
      '"prevValue" cannot be empty',
    );
  }
  if (fields.get("ttl")) {
    throw new Refusal(
      "invalid-request",
      "entries cannot have a ttl, because one that vanished would mislead waiting nodes: leave it out. Tokens expire by themselves",
    );
  }
  if (readFlag(fields, "stream")) {
    throw new Refusal("invalid-request", '"stream" is not supported: poll with "waitIndex"');
  }
  const wait = readFlag(fields, "wait") ?? false;
  if (wait && method !== "GET") {
    throw new Refusal("invalid-request", '"wait" can only be used with GET requests');
  }
  const [quorum, recursive, sorted] = ["quorum", "recursive", "sorted"].map((name) =>
    readFlag(fields, name),
  );
  return {
    value: fields.get("value") ?? "",
    conditions: {
      prevExist: readFlag(fields, "prevExist"),
      prevValue,
      prevIndex: readIndex(fields, "prevIndex"),
    },
    wait,
    waitIndex: readIndex(fields, "waitIndex"),
    recursive: recursive ?? false,
    sorted: sorted ?? false,
    dir: readFlag(fields, "dir") ?? false,
    isFromEtcd: quorum === false && recursive === false && sorted === false,
  };
}
