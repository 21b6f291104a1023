import { posix } from "node:path";
import * as z from "zod";
import type { Access } from "../etcd/live/access.ts";
import { type Answer, type RequestOptions, request } from "../etcd/live/request.ts";
import { parseAnswer, ServiceError } from "./client.ts";

/** A key in a v2 directory. A directory has no value. */
export interface ListedKey {
  key: string;
  value: string | undefined;
  index: number;
}

/** All that the v2 protocol tells of a token. */
export interface V2Token {
  size: string;
  /** In order of creation. */
  entries: ListedKey[];
}

const sizeSchema = z.object({ node: z.object({ value: z.string() }) });

// Only `dir` tells an empty directory from any other JSON, and a null list is Go's empty one.
const directorySchema = z.object({
  node: z.object({
    dir: z.literal(true),
    nodes: z
      .array(z.object({ key: z.string(), value: z.string().optional(), createdIndex: z.number() }))
      .nullish(),
  }),
});

const errorSchema = z.object({
  errorCode: z.number(),
  message: z.string().optional(),
  cause: z.string().optional(),
});

const plainKeyFault = "it is a plain key, and a token is a directory";

/** etcd takes a token without a size for one that does not exist. */
export function sizeMissing(): ServiceError {
  return new ServiceError("token-not-found", "no such token: it has no size key");
}

function failureOf(answer: Answer): ServiceError {
  const { status, headers, text } = answer;
  const error = parseAnswer(answer, errorSchema);
  if (error?.errorCode === 100) return new ServiceError("token-not-found", "no such token");
  const said = error?.message ?? (/^[\w .]{1,80}\n?$/.test(text) ? text.trim() : undefined);
  const how = headers.location
    ? `, a redirect to ${headers.location}`
    : said
      ? ` (${said})`
      : ", and not as a discovery service does";
  return new ServiceError(
    status === 401 || status === 403 ? "unauthorized" : "bad-answer",
    `it answered ${status}${how}`,
  );
}

function expectAnswer<Shape>(answer: Answer, schema: z.ZodType<Shape>): Shape {
  const parsed = answer.status === 200 ? parseAnswer(answer, schema) : undefined;
  if (parsed === undefined) throw failureOf(answer);
  return parsed;
}

/** The keys in the answer for a v2 directory, in order of creation. Any other answer throws. */
export function parseListing(answer: Answer): ListedKey[] {
  return (expectAnswer(answer, directorySchema).node.nodes ?? [])
    .map(({ key, value, createdIndex }) => ({
      key: posix.basename(key),
      value,
      index: createdIndex,
    }))
    .sort((a, b) => a.index - b.index);
}

/** Where a token has a key in place of a directory, or the reverse. */
function findOddity(size: Answer, list: Answer): string | undefined {
  if (parseAnswer(list, sizeSchema)) return plainKeyFault;
  if (parseAnswer(size, errorSchema)?.errorCode === 104)
    return "its _config is a plain key, and not a directory that holds its size";
  return parseAnswer(size, directorySchema) && "its _config/size is a directory, and not a number";
}

/** Reads a token as etcd does. */
export async function readV2Token(
  url: string,
  access: Access,
  options?: RequestOptions,
): Promise<V2Token> {
  const root = url.replace(/\/+$/, "");
  const [size, list] = await Promise.all([
    request(`${root}/_config/size`, access, options),
    request(root, access, options),
  ]);
  if (size.status === 404 && parseAnswer(list, directorySchema)) throw sizeMissing();
  const oddity = findOddity(size, list);
  if (oddity) throw new ServiceError("bad-answer", oddity);
  return { size: expectAnswer(size, sizeSchema).node.value, entries: parseListing(list) };
}
