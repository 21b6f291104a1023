import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { issue } from "../../src/secret/issue.ts";
import { newSecret } from "../../src/secret/secret.ts";
import { rosterIs, startAgent } from "../support/agents.ts";
import { etcdNodes } from "../support/etcd.ts";
import { grpcClient, keyRange } from "../support/grpc.ts";
import { muster, musterWords, serve } from "../support/muster.ts";
import { start, until } from "../support/processes.ts";
import { testWith, versionsOr } from "../support/programs.ts";
import { releasedCli } from "../support/release.ts";
import { freePort, scratchDir } from "../support/scratch.ts";

const certificateOf = (...secrets) =>
  issue(secrets, { side: "client", holder: "application", endsAt: new Date("2100") });

/** One client that writes key after key, and turns to its next endpoint when one fails. */
function startApplication(endpoints) {
  const application = {
    written: [],
    longestGap: 0,
    clients: [],
    /** Gives it new settings. */
    moveTo(urls, tls?) {
      application.clients = urls.map((url) => grpcClient(new URL(url).host, 500, tls));
    },
  };
  application.moveTo(endpoints);
  let isStopped = false;
  const done = (async () => {
    for (let count = 0, turn = 0, last = Infinity; !isStopped; count++) {
      const { clients } = application;
      const { header } = await clients[turn % clients.length].put(`written/${count}`, "1");
      application.longestGap = Math.max(application.longestGap, performance.now() - last);
      if (header) application.written.push(`written/${count}`);
      if (header) last = performance.now();
      if (!header || count % 20 === 0) turn++;
      await sleep(20);
    }
  })();
  const stop = () => {
    isStopped = true;
    return done;
  };
  onTestFinished(stop);
  return Object.assign(application, { stop });
}

for (const version of versionsOr("3.4"))
  testWith(`etcd-${version}`, "git")(
    `a cluster of the last release is upgraded, secured and given a new secret, under writes, on ${version}`,
    { timeout: 600_000 },
    async () => {
      const cli = await releasedCli();
      const service = await serve([], { command: [process.execPath, cli] });
      const token = await service.newToken(3);
      const nodes = await etcdNodes(version, 4);
      const [members, standby] = [nodes.slice(0, 3), nodes[3]];
      for (const [index, node] of nodes.entries()) {
        // An old etcd needs the port below its own too.
        const host = `127.0.24.${index + 1}`;
        const port = await freePort();
        Object.assign(node, { cli, clientUrl: `http://${host}:${port}` });
      }
      for (const node of members) startAgent(node, token.url);
      await rosterIs(token, members);
      startAgent(standby, token.url);
      const { clusterId } = await token.show();
      const application = startApplication(members.map(({ clientUrl }) => clientUrl));
      await until(() => application.written.length > 5);

      await service.process.stop();
      service.command = musterWords;
      await service.start();
      const TMPDIR = scratchDir();
      const command = (...words) =>
        muster([words[0], token.url, ...words.slice(1)], { env: { DISC_KEY: token.key } });
      const restartWith = async (MUSTER_SECRET, some) => {
        for (const node of some) {
          const env = { MUSTER_SECRET, TMPDIR };
          expect(await muster(["drain", token.url, "--name", node.name], { env })).toMatchObject({
            code: 0,
          });
          await node.process.stop();
          await startAgent(Object.assign(node, { cli: undefined, env }), token.url).logged(
            /"supervise"|"stand-by"/,
          );
        }
        expect(await command("status", "--wait", "60s")).toMatchObject({ code: 0 });
      };
      const answersTo = async (tls?) => {
        const clients = members.map(({ clientUrl }) =>
          grpcClient(new URL(clientUrl).host, 3000, tls),
        );
        const answers = await Promise.all(clients.map((client) => client.put("probe", "1")));
        return answers.filter(({ header }) => header).length;
      };

      const [first, second] = [newSecret(), newSecret()];
      await restartWith(first, members);
      expect((await command("secure", "--yes")).stderr).toContain("the agent holds on n4");
      await restartWith(first, [standby]);
      const asked = await command("secure");
      expect([asked.code, (await token.show()).secretId]).toEqual([1, undefined]);
      expect(await answersTo()).toBe(3);
      application.moveTo(
        /https:\S+\d/.exec(asked.stderr)[0].split(","),
        await certificateOf(first),
      );

      // The command is killed once it has given its order, and so is the first agent that moves.
      const killed = start(musterWords[0], [
        ...musterWords.slice(1),
        "secure",
        token.url,
        "--yes",
        "--key",
        token.key,
      ]);
      await killed.logged(/Waiting/);
      await killed.kill();
      const mover = await until(() =>
        members.find((node) => node.process.log.includes('"update-url"')),
      );
      await mover.kill();
      startAgent(mover, token.url);
      expect(await command("secure", "--wait", "90s")).toMatchObject({ code: 0 });
      expect([await answersTo(), await answersTo(await certificateOf(first))]).toEqual([0, 3]);

      await restartWith(`${second},${first}`, nodes);
      expect((await command("status")).stdout).toContain("unprotected: The cluster still lets in");
      const endpoints = members.map(({ clientUrl }) => clientUrl);
      application.moveTo(endpoints, await certificateOf(second, first));
      expect(await command("secure", "--yes", "--wait", "90s")).toMatchObject({ code: 0 });
      const { ca, ...own } = await certificateOf(second);
      expect([
        await answersTo({ ...(await certificateOf(first)), ca }),
        await answersTo({ ...own, ca }),
      ]).toEqual([0, 3]);
      const byOld = await muster(["drain", token.url, "--name", "n1", "--undo"], {
        env: { MUSTER_SECRET: first },
      });
      expect(byOld.stderr).toContain("the secret is not the one");

      await application.stop();
      for (const client of application.clients) {
        const { kvs } = await client.call("Range", {
          ...keyRange("written/", true),
          keysOnly: true,
        });
        expect(kvs.map(({ key }) => key.toString())).toEqual(
          expect.arrayContaining(application.written),
        );
      }
      expect(await token.show()).toMatchObject({
        clusterId,
        health: { notices: [{ code: "snapshots-local-only" }], voters: 3 },
      });
      expect(standby.process.log).not.toMatch(/"replace"|"add-learner"/);
      console.log(
        `${application.written.length} writes, longest gap ${Math.round(application.longestGap)} ms`,
      );
      expect(application.longestGap).toBeLessThan(2000);
    },
  );
