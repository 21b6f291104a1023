import { expect, test } from "vitest";
import { deriveClusterId, deriveMemberId } from "../../src/etcd/ids.ts";

const host = "http://127.0.0.1";

// From the "starting member X in cluster Y" lines of real etcd.
test.each([
  ["00000000000000000000000000000006", [[21711]], ["171598251a87462"], "4df438eb499d1df"],
  ["00000000000000000000000000000006/", [[21711]], ["59e58858c354bf5a"], "d957b909ff648113"],
  [
    "a".repeat(32),
    [[21713, 21711], [21721], [21731]],
    ["3c8145cc975dd248", "6b47ee0cfa8e9f65", "6cb218d7100cc1ad"],
    "dc97e5cd198fd677",
  ],
])("derives etcd's ids for %s", (path, ports, memberIds, clusterId) => {
  const ids = ports.map((own) =>
    deriveMemberId(
      own.map((port) => `${host}:${port}`),
      `${host}:21000/${path}`,
    ),
  );
  expect(ids).toEqual(memberIds);
  expect(deriveClusterId(ids.toReversed())).toBe(clusterId);
});
