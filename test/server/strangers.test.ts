import { describe, expect, test } from "vitest";
import { hashKey } from "../../src/discovery/keys.ts";
import { Keyring } from "../../src/fleet/keyring.ts";
import { strangerAt } from "../../src/fleet/strangers.ts";
import { authenticate } from "../../src/server/v3/kv.ts";
import { adminKey, apiAs, call, newTeam, tokenAt } from "../support/client.ts";
import { grpcClient } from "../support/grpc.ts";
import { startService } from "../support/service.ts";

/** A token that is made with no key, at an address that a proxy reports. */
async function keyless({ origin }, address = "10.0.0.1", size = 3) {
  const made = await call(`${origin}/new?size=${size}`, { headers: { "X-Real-IP": address } });
  if (made.status !== 200) throw new Error(`${made.status}: ${made.text}`);
  return tokenAt(made.text, made.headers.get("x-muster-key"));
}

const start = (options = {}) => startService({ settings: { trustProxy: "x-real-ip" }, ...options });

describe("whose token it is", () => {
  test("a key that is not known makes no token, by any route", async () => {
    const service = await start();
    const { origin } = service;
    const team = await newTeam(origin, "payments");
    const key = `${team.key}x`;
    const sizeUrl = `${origin}/v2/keys/mine/_config/size?value=3`;
    for (const answer of [
      await call(`${origin}/new`, { key }),
      await apiAs(origin, key).ask({}),
      await call(sizeUrl, { method: "PUT", key }),
    ])
      expect(answer).toMatchObject({
        status: 401,
        text: expect.stringContaining("no token was made"),
      });
    const keyring = new Keyring({ store: service.store.keys, adminKeyHash: hashKey(adminKey) });
    const putAs = async (name, password) => {
      const { token } = await authenticate({ keyring }, { name, password });
      return grpcClient(service.grpcEndpoint).put(`/_etcd/registry/${name}/_config/size`, "3", {
        token,
      });
    };
    for (const name of ["payments", "admin"])
      expect((await putAs(name, key)).details).toContain("no token was made");
    expect((await apiAs(origin, adminKey).get("/tokens")).tokens).toEqual([]);

    // A former discovery cluster's login, a proxy's, and a token's own key on its size.
    expect(await putAs("root", "secret")).toHaveProperty("header");
    const made = await call(sizeUrl, { method: "PUT", headers: { Authorization: "Basic dTpw" } });
    expect(made.status).toBe(201);
    const again = await call(sizeUrl, { method: "PUT", key: made.headers.get("x-muster-key") });
    expect(again.status).toBe(200);
  });

  test("the admin and the teams do not share the strangers' rate", async () => {
    const { origin } = await startService({ mintRate: 1 });
    const statuses = [];
    for (const key of [undefined, undefined, adminKey, (await newTeam(origin, "a")).key])
      statuses.push((await call(`${origin}/new`, { key })).status);
    expect(statuses).toEqual([200, 429, 200, 200]);
  });

  test("it stays a stranger's through its own orders, until it is claimed", async () => {
    const service = await start();
    const [admin, team] = [apiAs(service.origin, adminKey), await newTeam(service.origin, "a")];
    const strangerOf = async (token) => (await service.stored(token)).tags.stranger;
    const first = await keyless(service);
    const token = await first.rotate();
    await token.order("pin");
    await admin.order(token, "edit", { labels: { junk: "maybe" } });
    for (const each of [first, token])
      expect(await strangerOf(each)).toEqual({ source: "10.0.0.1" });
    expect((await token.order("edit", { owner: "admin" })).status).toBe(401);
    for (const tokenKey of [undefined, "wrong"])
      expect((await team.order(token, "edit", { owner: "a", tokenKey })).status).toBe(401);
    const claim = { owner: "a", tokenKey: token.key };
    expect((await team.order(token, "edit", claim)).body.owner).toBe("a");
    expect(await strangerOf(token)).toBeUndefined();
    const other = await newTeam(service.origin, "b");
    expect((await other.order(token, "edit", { ...claim, owner: "b" })).status).toBe(401);

    for (const [verb, body] of [["edit", { owner: "admin" }], ["edit", { name: "n" }], ["pin"]]) {
      const claimed = await keyless(service);
      await admin.order(claimed, verb, body);
      expect(await strangerOf(claimed)).toBeUndefined();
    }
  });

  test.each([
    ["2001:db8:0:1::7", "2001:db8:0:1::/64"],
    ["2001:0DB8::1:2:3:4", "2001:db8:0:0::/64"],
    ["2001:db8::1:2:3:4:5", "2001:db8:0:1::/64"],
    ["2001:db8:0:0::/64", "2001:db8:0:0::/64"],
    ["10.0.0.7", "10.0.0.7"],
  ])("%s is the stranger %s", (address, source) => {
    expect(strangerAt(address)).toEqual({ source });
  });
});
