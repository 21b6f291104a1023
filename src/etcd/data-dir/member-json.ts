import * as z from "zod";
import { type ClusterMember, toMember } from "../member.ts";
import { limits } from "./limits.ts";

const urls = z.array(z.string()).nullish();

// The id is left out: JSON.parse would round it, and it always stands beside the JSON too.
const memberSchema = z.object({
  name: z.string().default(""),
  peerURLs: urls,
  clientURLs: urls,
  isLearner: z.boolean().default(false),
  isPromote: z.boolean().default(false),
});

/** Parses JSON of a known shape. The error never quotes the input, which may be user data. */
export function parseJson<Shape>(schema: z.ZodType<Shape>, text: string, what: string): Shape {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    throw new Error(`${what} is not the JSON that etcd writes`);
  }
}

/** Reads a member, or a part of one, as the WAL, the v2 store and the db all spell it. */
export function parseMember(
  id: string,
  text: string,
): { member: ClusterMember; isPromote: boolean } {
  if (text.length > limits.documentBytes) throw new Error(`member ${id} is too large`);
  const wire = parseJson(memberSchema, text, `member ${id}`);
  return { member: toMember(id, wire), isPromote: wire.isPromote };
}
