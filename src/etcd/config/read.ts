import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { describeNode, type GivenFile } from "./describe.ts";
import { limits } from "./limits.ts";
import type { NodeConfig } from "./node-config.ts";

async function load(path: string): Promise<GivenFile> {
  try {
    // `end` is inclusive, so an oversized file shows by one byte. A pipe has no size to ask for.
    return { path, bytes: await buffer(createReadStream(path, { end: limits.fileBytes })) };
  } catch (failure) {
    return { path, failure };
  }
}

/**
 * Reads the files that describe one node, later ones over earlier ones. It opens no other file
 * and never throws: whatever is wrong is among the faults.
 */
export async function readNodeConfig(paths: readonly string[]): Promise<NodeConfig> {
  return describeNode(await Promise.all(paths.map(load)));
}
