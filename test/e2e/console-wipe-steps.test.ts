import { testWith } from "../support/programs.ts";
import { followWipeSteps } from "../support/wipe-steps.ts";

testWith(
  "chromium",
  "etcd-3.6",
  "unshare",
  "nsenter",
  "curl",
)("after a rotation, the page's steps bring back plain etcd on v3 and an agent", () =>
  followWipeSteps("3.6", ["v3", "agent"], "rotate"),
);
