import { readdirSync } from "node:fs";
import { basename, dirname } from "node:path";
import { expect } from "vitest";
import { choicesOf } from "../../src/doctor/advise/choices.ts";
import { tokenAt } from "../support/client.ts";
import { etcdNodes, expectFormed, registered } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import {
  checkSh,
  dirsOf,
  discoveryFlags,
  doctor,
  follow,
  form,
  operatorShell,
} from "../support/operator.ts";
import { alsoWhenWide, testWith, versionsOr } from "../support/programs.ts";

const toWipe = ({ nodes }) =>
  nodes
    .filter(({ verdict }) => verdict === "backup-then-wipe")
    .map(({ name }) => name)
    .sort();

async function withOldData(version) {
  const token = await (await serve()).newToken(3);
  const nodes = await etcdNodes(version, 3);
  await form(token, nodes);
  await nodes[0].ctl("put", "old", "precious");
  return { token, nodes, shell: operatorShell(version) };
}

for (const [version, order] of [
  ["3.4", "rotate"],
  ["3.7", "reset?force=true"],
  ...alsoWhenWide(["3.4", "reset?force=true"], ["3.6", "rotate"], ["3.7", "rotate"]),
]) {
  testWith(`etcd-${version}`, "curl")(
    `etcd ${version}: ${order}, diagnose, wipe, form again, and put the old data back`,
    async () => {
      const { token, nodes, shell } = await withOldData(version);
      const next = tokenAt((await token.command(order)).text);
      const flags = await discoveryFlags(next, version);
      await Promise.all(nodes.map((node) => node.stop()));
      for (const node of nodes) node.start(...flags);
      for (const node of nodes) expect(await node.keys()).toContain("old");
      expect((await next.show()).members).toEqual([]);

      const report = await doctor(next.url, ...dirsOf(nodes));
      // A rotation condemns no cluster that serves. After a reset its ids are a danger to the new one.
      const condemned = order === "rotate" ? [] : ["n1", "n2", "n3"];
      expect([report.code, toWipe(report)]).toEqual([1, condemned]);
      const byUrl = await doctor(next.url);
      expect([byUrl.code, toWipe(byUrl)], JSON.stringify(byUrl)).toEqual([1, condemned]);
      expect(report.nodes[0].explanation).toContain(
        order === "rotate" ? "it may still be in use" : "wipe nothing until it is stopped",
      );
      const [, { steps }] = choicesOf(report.nodes[0]);
      const checks = [];
      for (const node of nodes) checks.push(await checkSh(next.url, node.dataDir));
      expect(checks).toMatchObject(
        nodes.map(({ name }) => ({ code: 1, name, verdict: "backup-then-wipe" })),
      );

      if (JSON.stringify(steps).includes("stopped on every node"))
        await Promise.all(nodes.map((node) => node.stop()));
      // One node by the doctor's steps, one by those of check.sh, and one by hand.
      await follow(shell, steps, nodes[0], { flags });
      await registered(next, 1);
      expect(toWipe(await next.diagnosis())).toEqual(["n2", "n3"]);
      const printed = checks[1].stdout
        .split("Start empty")
        .at(-1)
        .match(/^ {7}\S.*/gm)
        .map((command) => ({ text: "", command }));
      const move = printed.find(({ command }) => command.includes("muster wipe")).command;
      if (!nodes[1].process.hasExited)
        await expect(shell.run(move, { DATA_DIR: nodes[1].dataDir })).rejects.toThrow(
          "still running",
        );
      await follow(shell, printed, nodes[1], { flags, env: { DATA_DIR: nodes[1].dataDir } });
      expect(readdirSync(shell.home).filter((name) => name.endsWith(".tar.gz"))).toHaveLength(2);
      await nodes[2].stop();
      expect((await muster(["wipe", "--data-dir", nodes[2].dataDir, "--yes"])).code).toBe(0);
      nodes[2].start(...flags);
      await expectFormed(next, nodes);
      expect(await nodes[0].keys()).toEqual(["probe"]);
      expect(await doctor(next.url, ...dirsOf(nodes))).toMatchObject({
        code: 0,
        nodes: Array(3).fill({ verdict: "keep" }),
      });

      await Promise.all(nodes.map((node) => node.stop()));
      for (const { dataDir } of nodes) {
        const [aside] = readdirSync(dirname(dataDir)).filter(
          (name) => name.startsWith("muster-wiped-") && name.endsWith(`-${basename(dataDir)}`),
        );
        await shell.run('muster wipe --data-dir "$D" --yes && mv "$D/../$ASIDE/member" "$D/"', {
          D: dataDir,
          ASIDE: aside,
        });
      }
      for (const node of nodes) node.start(...flags);
      expect(await nodes[1].keys()).toEqual(["old", "probe"]);
    },
  );
}

for (const version of versionsOr("3.7")) {
  testWith(`etcd-${version}`)(
    `etcd ${version}: the doctor's other way carries the keys over to the new token`,
    async () => {
      const { token, nodes, shell } = await withOldData(version);
      const next = await token.rotate();
      const ways = (await doctor(next.url, ...dirsOf(nodes))).nodes.map(
        (node) => node.alternatives.at(-1).steps,
      );
      await shell.run(ways[0][0].command);
      await Promise.all(nodes.map((node) => node.stop()));
      for (const [index, node] of nodes.entries())
        await follow(shell, ways[index].slice(1), node, {
          flags: await discoveryFlags(next, version),
        });
      await expectFormed(next, nodes);
      expect(await checkSh(next.url, nodes[0].dataDir)).toMatchObject({ code: 0, verdict: "keep" });
      expect(await nodes[2].keys()).toEqual(["old", "probe"]);
      expect((await doctor(next.url, ...dirsOf(nodes))).nodes).toMatchObject(
        Array(3).fill({ verdict: "keep" }),
      );
    },
  );
}

testWith("etcd-3.4").each([
  ["reset", "was reset while the node was waiting"],
  ["rotate", "was rotated at"],
])("a node that waits through a %s exits, and says why", async (verb, cause) => {
  const token = await (await serve()).newToken(3);
  const [node] = await etcdNodes("3.4", 1);
  await node.start("--discovery", token.url).logged(/waiting for/);
  await token.command(verb);
  expect([await node.process.exited, node.process.log]).toEqual([
    1,
    expect.stringContaining(cause),
  ]);
});
