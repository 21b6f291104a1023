import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { decides, startAgent } from "../support/agents.ts";
import { call, tokenAt } from "../support/client.ts";
import { etcdNode, expectFormed } from "../support/etcd.ts";
import { serve } from "../support/muster.ts";
import { checkSh, form } from "../support/operator.ts";
import { testWith } from "../support/programs.ts";
import { dryRun, judgeDir } from "../support/scenes.ts";
import { scratchDir } from "../support/scratch.ts";

async function makeNamedToken({ origin }) {
  const url = `${origin}/v2/keys/discovery/prod`;
  const { headers } = await call(`${url}/_config/size?value=1`, { method: "PUT" });
  return tokenAt(url, headers.get("x-muster-key"));
}

async function makeAgain(service, token) {
  expect((await call(token.api, { method: "DELETE", key: token.key })).status).toBeLessThan(300);
  return makeNamedToken(service);
}

async function formByAgent(token, [node]) {
  startAgent(node, token.url);
  await decides(node, "supervise");
  await expectFormed(token, [node]);
}

test("every life of a token has an id of its own", async () => {
  const service = await serve();
  const first = await makeNamedToken(service);
  const lives = [await first.show()];
  const second = await makeAgain(service, first);
  lives.push(await second.show());
  await second.fill("a");
  await second.command("reset?force=true");
  lives.push(await second.show());

  for (const field of ["lifeId", "clusterLifeId"]) {
    const ids = lives.map((life) => life[field]);
    expect(ids).toEqual(Array(3).fill(expect.any(String)));
    expect(new Set(ids).size).toBe(3);
  }
});

testWith("etcd-3.4", "curl").for([
  ["an agent", "other-life", formByAgent],
  ["a plain etcd", "life-unproven", form],
])(
  "the dir that %s made before its token was deleted and made again is not kept",
  async ([, reason, boot]) => {
    const service = await serve();
    const node = await etcdNode("3.4", "n1");
    const first = await makeNamedToken(service);
    await boot(first, [node]);
    await node.stop();
    const old = { ...node };
    // Longer than the clocks of a node and the service are allowed to differ.
    await sleep(2500);
    const token = await makeAgain(service, first);
    node.dataDir = join(scratchDir(), "data");
    await boot(token, [node]);
    await node.stop();

    expect(await judgeDir(node, token.url)).toMatchObject({ verdict: "keep" });
    expect(await dryRun(node, token.url)).toMatchObject({ decision: "start" });

    expect.soft(await judgeDir(old, token.url)).toMatchObject({ verdict: "unknown", reason });
    expect.soft((await checkSh(token.url, old.dataDir)).verdict).toMatch(/^(?!keep$)./);
    for (const flags of [[], ["--on-stale", "archive"]])
      expect.soft(await dryRun(old, token.url, ...flags)).toMatchObject({ decision: "refuse" });
  },
);
