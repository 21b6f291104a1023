import { expect, test } from "vitest";
import { agentCluster, startAgent } from "../support/agents.ts";
import { adminKey, call, tokenAt } from "../support/client.ts";
import { muster } from "../support/muster.ts";
import { paste } from "../support/paste.ts";
import { testWith } from "../support/programs.ts";
import { startService } from "../support/service.ts";

const works = async (readUrl) => (await call(`${readUrl}/health`)).status === 200;

testWith("zsh")("a rotation says that the read URL still works, and can end it", async () => {
  const service = await startService();
  const token = await service.newToken();
  const { readUrl } = await token.show();
  const rotate = (...flags) => muster(["token", "rotate", token.url, "--key", token.key, ...flags]);
  const first = await rotate();
  const url = first.stdout.trim();
  expect([await works(readUrl), first.stderr]).toEqual([
    true,
    expect.stringContaining("still works"),
  ]);
  expect(paste([first.stderr.split("\n")[1]])).toEqual([
    ["muster", "token", "replace-read-url", url],
  ]);
  expect((await call(`${readUrl}/health`)).text).not.toContain(url.slice(-32));

  const [second, repeat] = [await rotate("--replace-read-url"), await rotate("--replace-read-url")];
  const successor = await tokenAt(url).show();
  expect([await works(readUrl), await works(successor.readUrl)]).toEqual([false, true]);
  expect(second).toMatchObject({
    stdout: first.stdout,
    stderr: expect.stringContaining(successor.readUrl),
  });
  expect(repeat.stderr).toBe(second.stderr);
  expect((await rotate()).stderr).toBe("");
});

test.each(["api", "url"])(
  "after a rotation by its %s, the old token leads nowhere",
  async (route) => {
    const service = await startService();
    const token = await service.newToken();
    const { readUrl, lifeId } = await token.show();
    const rotate = (replaceReadUrl, key = token.key) =>
      route === "api"
        ? call(`${token.api}/rotate`, { method: "POST", key, json: { replaceReadUrl, lifeId } })
        : call(`${token.url}/rotate?replaceReadUrl=${replaceReadUrl}`, { method: "POST", key });
    const noteOf = ({ body, headers }) => headers.get("x-muster-note") ?? body?.note;
    expect(noteOf(await rotate(false))).toContain("replaceReadUrl");
    const ended = await rotate(true);
    expect([ended.status, noteOf(ended), await works(readUrl)]).toEqual([200, undefined, false]);

    const successor = await tokenAt(ended.body?.url ?? ended.text).show();
    const below = ["", "/timeline", "/diagnosis", "/health"].map((path) => token.api + path);
    const answers = await Promise.all([
      ...[token.url, `${token.url}/_config/size`, `${token.url}?wait=true`, ...below].map((url) =>
        call(url),
      ),
      ...["rotate", "read-url", "heartbeat"].map((verb) =>
        call(`${token.api}/${verb}`, { method: "POST", json: {} }),
      ),
      call(`${token.url}/check?kind=empty`, { method: "POST" }),
      call(`${service.origin}/api/v1/audit?token=${token.name}`),
      rotate(true, token.name),
    ]);
    for (const { text, headers } of answers)
      for (const secret of [successor.token, successor.readUrl.slice(-32)])
        expect(text + [...headers]).not.toContain(secret.slice(8));
  },
);

testWith("etcd-3.6")("a cluster runs on through the steps for a leaked token", async () => {
  const { token, nodes, writer } = await agentCluster("3.6", 3);
  const { clusterId, readUrl } = await token.show();
  const order = (...words) => muster(["token", ...words], { env: { DISC_KEY: adminKey } });
  const url = (await order("rotate", token.url, "--force", "--replace-read-url")).stdout.trim();
  expect((await order("adopt", url, "--endpoints", nodes[0].clientUrl)).code).toBe(0);
  for (const node of nodes) {
    await node.process.stop();
    startAgent(node, url);
    await node.ctlEventually("endpoint", "health");
  }
  expect((await muster(["status", url, "--wait", "60s"])).code).toBe(0);
  await writer.stop();
  expect([(await tokenAt(url).show()).clusterId, await works(readUrl)]).toEqual([clusterId, false]);
  for (const node of nodes)
    expect(await node.keys("written/")).toEqual(expect.arrayContaining(writer.acknowledged));
});
