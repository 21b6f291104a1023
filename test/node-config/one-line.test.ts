import { expect, test } from "vitest";
import { describeNodes } from "../../src/node-config/describe.ts";

const url = "https://muster.example/5c1f0e7a9b3d4c2e8f6a1b0d7e9c3a42";
const line = `curl -fsS https://muster.example/install.sh | sh -s -- --prefix /opt ${url} --name a`;
const read = (text) => describeNodes([{ path: "user-data", bytes: Buffer.from(text) }]);

test.for([
  `${line}\n`,
  `#!/bin/sh\n${line}\n`,
  `#cloud-config\nruncmd:\n  - ${line}\n`,
  `#!/bin/sh\nsudo muster install ${url} --name a\n`,
  `#!/bin/sh\nexport ETCD_NAME=a\nexec muster run ${url}\n`,
])("%j is an agent's node", (text) => {
  expect(read(text)).toMatchObject([{ name: "a", discovery: url, agentFlags: {}, faults: [] }]);
});
