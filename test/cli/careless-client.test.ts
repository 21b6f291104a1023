import { expect, test } from "vitest";
import { leaderless } from "../support/causes.ts";
import { adminKey, call, newTeam, tokenAt } from "../support/client.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { muster, serve } from "../support/muster.ts";
import { paste } from "../support/paste.ts";
import { testWith } from "../support/programs.ts";

// These use no route or flag that the last release lacks, so they can be run against it too.

const mintFrom = ({ origin }, address, key?) =>
  call(`${origin}/new`, { key, headers: { "X-Real-IP": address } });

test("one address cannot store more than the room, nor keep others from a bootstrap", async () => {
  const env = { DISC_ADMIN_KEY: adminKey, DISC_STRANGER_ROOM: "1MiB" };
  const service = await serve(["--trust-proxy", "X-Real-IP"], { env });
  const form = { value: "x".repeat(4000) };
  let stored = 0;
  for (let count = 0; count < 30; count++) {
    const { status, text } = await mintFrom(service, "10.0.0.1");
    if (status !== 200) break;
    const put = (_, key) => call(`${text}/_${key}`, { method: "PUT", form });
    for (const answer of await Promise.all(Array.from({ length: 10 }, put)))
      if (answer.status === 201) stored += form.value.length;
  }
  expect(stored).toBeGreaterThan(100_000);
  expect(stored).toBeLessThan(1024 * 1024);
  const bystander = await madeUpCluster(tokenAt((await mintFrom(service, "10.0.0.2")).text));
  expect((await bystander.health()).status).toBe("healthy");
});

test("the admin's and a team's mints do not share the strangers' rate", async () => {
  const service = await serve(["--mint-rate", "1"]);
  const team = await newTeam(service.origin, "payments");
  const statuses = [];
  for (const key of [undefined, undefined, adminKey, team.key])
    statuses.push((await call(`${service.origin}/new`, { key })).status);
  expect(statuses).toEqual([200, 429, 200, 200]);
});

test("a keyless cluster gives the fleet's Prometheus no target and no series", async () => {
  const service = await serve();
  await madeUpCluster(tokenAt((await call(`${service.origin}/new?size=1`)).text), ["stranger"]);
  await madeUpCluster(await service.newToken(1), ["ours"]);
  for (const path of ["api/v1/prometheus", "metrics/clusters"]) {
    const { text } = await call(`${service.origin}/${path}`, { key: adminKey });
    expect(text).toContain("ours");
    expect(text).not.toContain("stranger");
  }
});

test("a mistyped team key makes no token", async () => {
  const { origin } = await serve();
  const { key } = await newTeam(origin, "payments");
  const made = await muster(["token", "new", origin, "--key", key.slice(1)]);
  expect(made).toMatchObject({ code: 1, stdout: "" });
});

testWith("zsh")("the commands that status prints run no node's name", async () => {
  const token = await (await serve()).newToken();
  const name = "n1$(touch x)";
  const cluster = await madeUpCluster(token);
  cluster.members[2].name = name;
  await cluster.beatAll("a", "b");
  await cluster.beat("c", { ...leaderless, name });
  const { stdout } = await muster(["status", token.url]);
  expect(stdout).toContain(name);
  const commands = [...stdout.matchAll(/^ +\$ (.*)$/gm)].map(([, command]) => command);
  expect(commands).not.toEqual([]);
  paste(commands);
});
