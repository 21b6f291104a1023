import { expect, test } from "vitest";
import { adminKey, call, tokenAt } from "../support/client.ts";
import { startService } from "../support/service.ts";

const node = { name: "a", peerUrls: ["http://a.example:2380"] };

/** A token of one node, with ways to take it through its lives and to put a backup of it back. */
async function scene({ isKeyless = false } = {}) {
  const service = await startService();
  const chosen = `${service.origin}/v2/keys/discovery/chosen`;
  if (isKeyless) await call(`${chosen}/_config/size`, { method: "PUT", form: { value: "1" } });
  const token = tokenAt(isKeyless ? chosen : (await service.newToken(1)).url, adminKey);
  const { token: name } = await token.show();
  if (isKeyless) await service.plant({ name }, () => ({ token: { keyHash: null } }));
  const beat = ({ life, lifeId, clusterId, signedLineage }) =>
    token.order("heartbeat", {
      ...{ ...node, clientUrls: ["http://a.example:2379"], activity: "no-quorum", detail: "" },
      ...{ deadAfter: 1000, isRunning: true, isServing: false, memberId: "a1" },
      ...{ life, lifeId, clusterId, signedLineage },
    });
  const order = (id) => token.order("recovery", { id, nodes: [node], revisionFloor: 0 });
  return {
    ...{ token, beat, order },
    async found() {
      await service.pass(60_000);
      await token.fill("a");
      await beat(await token.show());
    },
    async recover(id) {
      await order(id);
      for (const step of ["stopped", "restored", "serving"])
        await token.order("recovery/reports", { ...node, id, step });
      return token.show();
    },
    async backUp() {
      const saved = await service.store.get(name);
      return () => service.registry.apply(name, () => saved);
    },
  };
}

const [first, second] = ["1", "2"].map((digit) => digit.repeat(16));
const standing = ({ state, life, lifeId, clusterId, signedLineage }) => ({
  ...{ state, life, lifeId, clusterId },
  earlier: signedLineage?.earlier,
});

test.for(["founding", "recoveries", "second recovery"])(
  "a backup from before the %s learns every later life from one heartbeat",
  async (when) => {
    const { token, beat, found, recover, backUp } = await scene();
    const backups = { founding: await backUp() };
    await found();
    backups.recoveries = await backUp();
    await recover(first);
    backups["second recovery"] = await backUp();
    const latest = await recover(second);
    expect(latest.life).toBe(3);
    await backups[when]();
    expect((await token.show()).life).toBeLessThan(3);
    expect(standing((await beat(latest)).body)).toEqual(standing(latest));
  },
);

test.for(["has no key", "was given a new key"])("a token that %s learns too", async (how) => {
  const { token, beat, found, recover, backUp } = await scene({ isKeyless: how === "has no key" });
  await found();
  const restore = await backUp();
  if (how !== "has no key") expect((await token.order("rekey", {})).status).toBe(200);
  const latest = await recover(first);
  await restore();
  expect((await beat(latest)).body).toMatchObject({ life: 2, clusterId: latest.clusterId });
});

test("a reset is learnt although its cluster has the same id", async () => {
  const { token, beat, found, backUp } = await scene();
  await found();
  const [before, restore] = [await token.show(), await backUp()];
  await token.order("reset", { force: true });
  await found();
  const latest = await token.show();
  expect(latest).toMatchObject({ life: 2, clusterId: before.clusterId });
  await restore();
  const learnt = (await beat(latest)).body;
  expect(standing(learnt)).toEqual(standing(latest));
  expect(learnt.clusterLifeId).toBe(latest.lifeId);
});

test.for([
  [first, "done"],
  [second, "failed"],
])("an order %s that the backup holds ends as %s", async ([id, state]) => {
  const { beat, found, order, recover, backUp } = await scene();
  await found();
  await order(id);
  const restore = await backUp();
  const latest = await recover(first);
  await restore();
  expect((await beat(latest)).body).toMatchObject({ life: 2, recovery: { id, state } });
});

test("a lineage that was changed, is another token's or is outdated moves no token", async () => {
  const [own, other] = [await scene(), await scene()];
  await Promise.all([own.found(), other.found()]);
  const [before, restore] = [await own.token.show(), await own.backUp()];
  const [middle, foreign] = [await own.recover(first), await other.recover(first)];
  const latest = await own.recover(second);
  await own.beat(middle);
  expect(standing(await own.token.show())).toEqual(standing(latest));

  await restore();
  for (const change of [
    { clusterId: "abc" },
    { life: 9 },
    { signatures: [] },
    { signatures: foreign.signedLineage.signatures },
  ]) {
    const signedLineage = { ...middle.signedLineage, ...change };
    const { status, body } = await own.beat({ ...middle, ...change, signedLineage });
    expect([status, standing(body)]).toEqual([200, standing(before)]);
  }
});
