import { expect, test } from "vitest";
import { adminKey, apiAs, call, newTeam, peer } from "../support/client.ts";
import { startService } from "../support/service.ts";

async function setUp() {
  const { origin } = await startService();
  const [payments, search] = [await newTeam(origin, "payments"), await newTeam(origin, "search")];
  return { origin, admin: apiAs(origin, adminKey), payments, search };
}

/** Makes a token whose nodes are given as `NAME=URL`. */
async function withNodes(api, wish, ...nodes) {
  const token = await api.make({ size: 5, ...wish });
  const pairs = nodes.map((node) => node.split("="));
  await token.fill(...pairs.map(([name, url]) => peer(name, token.url, url)));
  return token;
}

async function allPages(api, route, list, query) {
  const found = [];
  let cursor = "";
  do {
    const page = await api.get(`/${route}?${new URLSearchParams(query)}${cursor}`);
    found.push(...page[list]);
    cursor = page.next && `&cursor=${page.next}`;
  } while (cursor);
  return found;
}

const find = (api, search, more = {}) => allPages(api, "tokens", "tokens", { search, ...more });
const namesOf = (tokens) => tokens.map(({ name }) => name);

test("exact matches come first, on every page size and with every filter, and each token once", async () => {
  const { admin, payments, search } = await setUp();
  const labels = { env: "prod" };
  for (const last of [10, 11, 100, 199])
    await withNodes(payments, { name: `near-${last}`, labels }, `a=http://10.0.3.${last}:2380`);
  const both = ["a=http://10.0.3.12:2380", "b=https://10.0.3.1:2380", "c=http://10.0.3.1:12380"];
  await withNodes(payments, { name: "by-host", labels }, ...both);
  await withNodes(payments, { name: "by-node", labels }, "10.0.3.1=http://10.0.3.1:2480");
  await withNodes(payments, { name: "10.0.3.1", labels }, "a=http://10.0.3.1:2580");
  await withNodes(search, { name: "theirs" }, "a=http://10.0.3.1:2380");

  for (const limit of ["1", "2", "3", "50"])
    for (const filter of [{}, { label: "env" }, { label: "env=prod" }, { state: "forming" }]) {
      const names = namesOf(await find(payments, "10.0.3.1", { limit, ...filter }));
      expect(names.slice(0, 3)).toEqual(["10.0.3.1", "by-node", "by-host"]);
      expect(names.slice(3).sort()).toEqual(["near-10", "near-100", "near-11", "near-199"]);
    }
  expect((await find(payments, "10.0.3.1")).slice(0, 4).map(({ match }) => match)).toEqual([
    { field: "name", text: "10.0.3.1", isExact: true },
    { field: "node", text: "10.0.3.1", isExact: true },
    { field: "address", text: "http://10.0.3.1:12380", node: "c", isExact: true },
    { field: "address", text: "http://10.0.3.100:2380", node: "a", isExact: false },
  ]);
  expect(namesOf(await find(admin, "10.0.3.1")).slice(0, 4)).toContain("theirs");
  expect(namesOf(await find(search, "10.0.3.1"))).toEqual(["theirs"]);
  expect((await admin.get("/tokens")).tokens[0]).not.toHaveProperty("match");
});

test("every spelling of a name or an address is exact, and a longer one is not", async () => {
  const { admin } = await setUp();
  await withNodes(
    admin,
    { name: "DB-eu" },
    ...["etcd-10=http://[fd00::7:1]:2380", "x=http://db1.example.org:2380"],
    ...["y=http://10.0.0.1:23800", "z=http://[fd00::70]:2380"],
  );
  await withNodes(
    admin,
    { name: "Db" },
    ...["Etcd-1=http://[fd00::7]:2380", "x=http://DB1.example:2380", "y=http://10.0.0.1:2380"],
  );
  for (const text of [
    ...["db", " DB ", "admin/db", "ETCD-1", "db1.example", "Db1.Example:2380", "10.0.0.1:2380"],
    ...["HTTPS://10.0.0.1:2380/", "fd00::7", "[FD00::7]", "[fd00::7]:2380", "fd00:0:0::0007"],
    "http://[fd00:0::7]:2380",
  ]) {
    const exact = (await find(admin, text)).map(({ name, match }) => match.isExact && name);
    expect([exact[0], exact[1] ?? false], text).toEqual(["Db", false]);
  }
});

test("a search takes OWNER/NAME, which hides no path and shows no other team's token", async () => {
  const { origin, admin, payments, search } = await setUp();
  const [ours, theirs] = [
    await payments.make({ name: "prod" }),
    await search.make({ name: "prod" }),
  ];
  await call(`${origin}/v2/keys/payments/prod/_config/size?value=3`, { method: "PUT" });
  expect(await find(admin, "Payments/PROD")).toMatchObject([
    { token: ours.name, match: { field: "name" } },
    { token: "/payments/prod", match: { field: "path", isExact: true } },
  ]);
  expect(await find(search, "search/prod")).toMatchObject([{ token: theirs.name }]);
  expect(await find(search, "payments/prod")).toEqual([]);
  expect(await find(search, theirs.name)).toMatchObject([{ match: { field: "token" } }]);
});

const history = async (api, query) =>
  (await allPages(api, "audit", "events", { limit: "2", ...query })).toReversed();

test("each name and each token of a history gives all of it", async () => {
  const { admin, payments, search } = await setUp();
  const first = await payments.make({});
  const second = await first.rotate();
  await payments.order(second, "edit", { name: "staging" });
  await payments.order(second, "edit", { name: "prod" });
  const third = await second.rotate();
  await payments.order(third, "edit", { name: null });
  await payments.order(third, "pin");
  await payments.send("DELETE", `/tokens/${first.name}`);
  const whole = (await history(payments, {})).slice(1);
  expect(whole).toHaveLength(11);
  await payments.make({ name: "other" });
  await search.make({ name: "prod" });

  const tokens = [first, second, third].flatMap(({ name }) => [name, name.slice(0, 8)]);
  for (const token of [...tokens, "staging", "PROD", "payments/prod"])
    expect(await history(payments, { token }), token).toEqual(whole);
  for (const name of ["staging", "Payments/prod"])
    expect(await history(admin, { name }), name).toEqual(whole);
  expect(await history(admin, { token: "prod", owner: "payments" })).toEqual(whole);
  expect(await history(admin, { token: "prod" })).toHaveLength(12);
  expect(await history(admin, { token: first.name, name: "prod" })).toEqual(whole);
  expect(await history(admin, { token: first.name, name: "other" })).toEqual([]);
  for (const token of [...tokens, "staging", "payments/prod"])
    expect(await history(search, { token }), token).toEqual([]);
});

test("after a hand-over each team sees its own part, and the admin both", async () => {
  const { admin, payments, search } = await setUp();
  const first = await payments.make({ name: "ledger" });
  await admin.order(first, "edit", { owner: "search" });
  await search.order(first, "edit", { name: "index" });
  const second = await first.rotate();
  await search.order(second, "pin");
  const whole = (await history(admin, {})).filter(({ token }) => token);
  const partOf = (team) => whole.filter(({ owner }) => owner === team);
  expect([partOf("payments").length, partOf("search").length]).toEqual([2, 6]);

  for (const token of ["ledger", "index", "payments/ledger", "search/index", second.name])
    expect(await history(admin, { token }), token).toEqual(whole);
  for (const token of ["ledger", first.name])
    expect(await history(payments, { token })).toEqual(partOf("payments"));
  for (const token of ["ledger", "index", first.name, second.name])
    expect(await history(search, { token })).toEqual(partOf("search"));
  // What its next owner calls it is none of a team's business.
  for (const token of ["index", "search/index"])
    expect(await history(payments, { token })).toEqual([]);
  expect((await payments.send("GET", "/audit?name=search/index")).status).toBe(401);
  expect((await admin.get("/audit?name=serch/index")).detail).toContain("no team serch");
});
