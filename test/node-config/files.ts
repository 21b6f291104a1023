import { join } from "node:path";
import { describeNodes } from "../../src/node-config/describe.ts";

export const fixtures = join(import.meta.dirname, "../fixtures/config");
export const url = "http://127.0.0.1:8087/5c1f0e7a9b3d4c2e8f6a1b0d7e9c3a42";

/** The nodes that these files describe, given as path and text in order. */
export function nodesOf(files) {
  return describeNodes(
    Object.entries(files).map(([path, text]) => ({ path, bytes: Buffer.from(text) })),
  );
}

export const nodeOf = (files) => nodesOf(files)[0];

/** A unit's `[Service]` section. */
export const service = (...lines) => ["[Service]", ...lines, ""].join("\n");

export const codesOf = ({ faults }) => faults.map(({ code }) => code);
export const faultsOf = ({ faults }) => faults.map(({ severity, code }) => `${severity} ${code}`);
