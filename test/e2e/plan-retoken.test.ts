import { expect } from "vitest";
import { at, expectKnown, expectWhole, makeSite, write } from "../doctor/plan/site.ts";
import { serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";

testWith("etcd-3.4")(
  "retoken carries the keys to a new token, then starts empty after a reset",
  async () => {
    const site = await makeSite("3.4");
    const nodes = await site.nodes("n1", "n2", "n3");
    const service = await serve();
    const [old, token] = [await service.newToken(), await service.newToken()];
    site.env.DISC_KEY = token.key;
    await site.boot(nodes, old);
    const keys = await write(nodes[0], "a", "b");

    await site.follow(await site.plan("retoken", token.url, "--keep-data", at(nodes[0])));
    await expectKnown(token, nodes, await expectWhole(nodes, keys));
    expect((await site.plan("retoken", token.url, "--empty", at(nodes[0]))).steps).toEqual([]);

    expect(await token.order("reset", { force: true })).toMatchObject({ status: 200 });
    await site.follow(await site.plan("retoken", token.url, "--empty", at(nodes[0])));
    await expectKnown(token, nodes, await expectWhole(nodes, []));
  },
);

testWith("etcd-3.6")("retoken moves a cluster from v2 to v3 discovery", async () => {
  const site = await makeSite("3.6");
  const nodes = await site.nodes("n1", "n2");
  const old = await (await serve()).newToken(2);
  await site.boot(nodes, old);
  await write(nodes[0], "a");
  const token = await old.rotate();

  await site.follow(await site.plan("retoken", token.url, "--empty", at(nodes[0])));
  await expectKnown(token, nodes, await expectWhole(nodes, []));
});
