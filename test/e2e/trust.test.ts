import { join } from "node:path";
import { expect } from "vitest";
import { startAgent } from "../support/agents.ts";
import { makeCertificates } from "../support/certificates.ts";
import { etcdNode, expectFormed } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { doctor } from "../support/operator.ts";
import { output } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { accessFlags, formStatic, servingFlags } from "../support/scenes.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.6", "openssl");

/** A certificate for loopback, and a CA file that holds its issuer but not the root above that. */
async function makeIntermediate() {
  const folder = scratchDir();
  const issue = (name, issuer, ...extensions) =>
    output(
      pathOf("openssl"),
      [
        ..."req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" "),
        ...["-subj", `/CN=${name}`, "-keyout", `${name}.key`, "-out", `${name}.pem`],
        ...(issuer ? ["-CA", `${issuer}.pem`, "-CAkey", `${issuer}.key`] : []),
        ...extensions.flatMap((extension) => ["-addext", extension]),
      ],
      { cwd: folder },
    );
  await issue("root", null);
  await issue("issuer", "root", "basicConstraints=critical,CA:TRUE");
  await issue("leaf", "issuer", "basicConstraints=CA:FALSE", "subjectAltName=IP:127.0.0.1");
  const [ca, cert, key] = ["issuer.pem", "leaf.pem", "leaf.key"].map((file) => join(folder, file));
  return { ca, cert, key };
}

async function tlsNode() {
  const certificates = await makeIntermediate();
  const node = await etcdNode("3.6", "n1", { scheme: "https" });
  node.ctlFlags = accessFlags(certificates);
  return { node, flags: servingFlags(certificates) };
}

test("the doctor trusts an intermediate, at the client and the peer URL", async () => {
  const { node, flags } = await tlsNode();
  await formStatic([node], ...flags);
  for (const url of [node.clientUrl, node.peerUrl]) {
    expect.soft(await doctor("--endpoints", url, ...node.ctlFlags)).toMatchObject({
      code: 0,
      nodes: [{ verdict: "keep", reason: "live-member" }],
    });
  }
});

test("the agent trusts the intermediate that its etcd is given", async () => {
  const token = await (await serve()).newToken(1);
  const { node, flags } = await tlsNode();
  const agent = startAgent(node, token.url, [], flags);
  await expectFormed(token, [node]);
  await expect.poll(() => agent.stdout, { timeout: 15_000 }).toContain('"decision":"supervise"');
});

test("token commands trust an intermediate, and no other authority", async () => {
  const { ca, cert, key } = await makeIntermediate();
  const { port } = await serve(["--tls-cert", cert, "--tls-key", key]);
  const made = await muster(["token", "new", `https://127.0.0.1:${port}`, "--cacert", ca]);
  expect(made).toMatchObject({ code: 0 });
  const show = (file) => muster(["token", "show", made.stdout.trim(), "--cacert", file]);
  expect(await show(ca)).toMatchObject({ code: 0, stdout: expect.stringContaining("unused") });
  expect(await show((await makeCertificates()).ca)).toMatchObject({ code: 1 });
});
