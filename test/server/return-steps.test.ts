import { expect, test } from "vitest";
import { renderReport } from "../../src/doctor/index.ts";
import { call, peer } from "../support/client.ts";
import { deadAfter, madeUpCluster } from "../support/fleet.ts";
import { startService } from "../support/service.ts";

const commandsOf = ({ steps }) => steps.map(({ command }) => command).join("\n");

test("agents' steps are for their unit, also two rotations later", async () => {
  const token = await (await startService()).newToken(3);
  await madeUpCluster(token);
  const next = await (await token.rotate("?force=true")).rotate();
  const [commands] = (await next.diagnosis()).nodes.map(commandsOf);
  expect(commands).toMatch(/systemctl stop "\$\{UNIT:-muster-node}"/);
  expect(commands).toContain(`--set discovery=${next.url} `);
  expect(commands).not.toContain("UNIT:-etcd");
});

test("the nodes of a token that never filled get the new one, and may be restarted as they wait", async () => {
  const token = await (await startService()).newToken(3);
  const json = {
    ...{ name: "a", peerUrls: ["http://a.example:2380"], clientUrls: [], activity: "register" },
    ...{ detail: "", deadAfter, isRunning: false, register: token.url },
  };
  await call(`${token.api}/heartbeat`, { method: "POST", json });
  await token.fill("b");
  const next = await token.rotate("?force=true");
  const report = await next.diagnosis();
  expect(report.nodes.map(commandsOf)).toEqual([
    expect.stringContaining(`muster-node}" --set discovery=${next.url} `),
    expect.stringContaining(`etcd}" --discover ${next.url} `),
  ]);
  expect(renderReport(report)).not.toMatch(/not\s+restart|restart\s+no|register\s+again/i);
});

test("an agent that comes back after the new token has filled is given it too", async () => {
  const token = await (await startService()).newToken(3);
  await madeUpCluster(token);
  await token.order("resize", { size: 5 });
  const next = await token.rotate("?force=true");
  await madeUpCluster(next, ["a", "b", "x"]);
  const late = (await next.diagnosis()).nodes.find(({ name }) => name === "c");
  expect(commandsOf(late)).toContain(`--set discovery=${next.url} `);
});

test("the steps tell of the standbys, which a rotation stops and a reset does not", async () => {
  const token = await (await startService()).newToken(3);
  await madeUpCluster(token);
  const next = await token.rotate("?force=true");
  const [start, last] = (await next.diagnosis()).nodes[0].steps.slice(-2);
  expect([start.command, last.text]).toEqual([
    expect.stringContaining(`--set discovery=${next.url} `),
    expect.stringContaining("on each standby"),
  ]);
  await madeUpCluster(next);
  await next.order("reset", { force: true });
  expect(JSON.stringify(await next.diagnosis())).not.toContain("standby");
});

test.each([
  ["on other machines", undefined, true],
  ["on its own", 1, false],
])("a service that is asked on loopback, with nodes %s", async (_, port, isWarned) => {
  const token = await (await startService()).newToken(3);
  await madeUpCluster(token, undefined, port);
  const [{ steps }] = (await (await token.rotate("?force=true")).diagnosis()).nodes;
  expect(steps[0].text.includes("only on the service's own machine")).toBe(isWarned);
});

const topOf = (report) => renderReport(report).split("\n\n")[0].replace(/\s+/g, " ");

test.each([
  ["agents", "rotate", /an agent does not register/],
  ["agents", "reset", /an agent does not register/],
  ["plain etcd", "rotate", /etcd ignores its token/],
])("members under %s are not told to just start after a %s", async (kind, verb, cause) => {
  const token = await (await startService()).newToken(3);
  await (kind === "agents" ? madeUpCluster(token) : token.fill("a", "b", "c"));
  const top = topOf((await token.order(verb, { force: true })).body.diagnosis);
  expect(top).toMatch(cause);
  expect(top).toMatch(/Next: .*follow the steps below.*keep the old cluster, wipe nothing/);
  expect(top).not.toContain("Start etcd");
});

test("nodes that never booted are told to start", async () => {
  const token = await (await startService()).newToken(3);
  await token.fill("a", "b");
  expect(topOf(await (await token.rotate()).diagnosis())).toContain("Next: Start etcd");
});

test.each([
  ["https", false],
  ["http", true],
])("agents on %s are asked about a secret: %s", async (scheme, isAsked) => {
  const token = await (await startService()).newToken(1);
  const url = `${scheme}://a.example:2380`;
  await token.fill(peer("a", token.url, url));
  const json = {
    ...{ name: "a", peerUrls: [url], clientUrls: [], activity: "found" },
    ...{ detail: "", deadAfter, isRunning: true },
  };
  await call(`${token.api}/heartbeat`, { method: "POST", json });
  const [node] = (await (await token.rotate("?force=true")).diagnosis()).nodes;
  expect(commandsOf(node)).toContain("muster-node");
  expect(node.steps.some(({ text }) => text.includes("have no secret"))).toBe(isAsked);
});
