import { test } from "vitest";
import { testWith } from "../../support/programs.ts";
import { mayMakeNamespaces } from "./network.ts";

/** `test`, skipped without the programs or the right to make namespaces. In CI it fails instead. */
export function testInNamespaces(version) {
  if (!mayMakeNamespaces() && process.env.CI !== "true") return test.skip;
  return testWith(`etcd-${version}`, "unshare", "nsenter", "ip", "nft", "curl", "openssl");
}
