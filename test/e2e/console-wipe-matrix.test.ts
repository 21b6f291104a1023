import { testWith } from "../support/programs.ts";
import { followLateSteps, followWipeSteps } from "../support/wipe-steps.ts";

const slow = { timeout: 240_000 };
const testOn = (version) => testWith("chromium", `etcd-${version}`, "unshare", "nsenter", "curl");

for (const verb of ["rotate", "reset"])
  for (const [version, ...kinds] of [
    ["3.6", "agent", "agent", "agent"],
    ["3.4", "v2", "v2", "v2"],
    ["3.7", "v3", "v3", "v3"],
    ["3.5", "agent", "v2", "agent"],
    ["3.7", "v3", "agent", "agent"],
  ])
    testOn(version)(`the page's steps after ${verb}: ${kinds} on ${version}`, slow, () =>
      followWipeSteps(version, kinds, verb),
    );

testOn("3.5")("the page's steps after the rotation of a token that never filled", slow, () =>
  followWipeSteps("3.5", ["v2", "agent"], "rotate", { size: 3 }),
);

testOn("3.6")("the page's steps for an agent that comes after the new token has filled", slow, () =>
  followLateSteps("3.6"),
);
