import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFailed, onTestFinished } from "vitest";
import { parse, stringify } from "yaml";
import { newSecret } from "../../src/secret/secret.ts";
import { rosterIs } from "../support/agents.ts";
import { etcdNodes, toolOf } from "../support/etcd.ts";
import { mirrorFolder } from "../support/etcd-mirror.ts";
import { fetchApplication, python } from "../support/fetch-programs.ts";
import { bootMachine } from "../support/machine.ts";
import { executable, muster, root, serve } from "../support/muster.ts";
import { output, run, until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { releasedExecutable } from "../support/release.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.5", "etcd-3.5.16", "etcd-3.6", "etcd-3.7", "unshare", "nsenter");
const timeout = 900_000;
const example = join(root, "examples/ansible");
const unitPath = "/etc/systemd/system/muster-node.service";
const ownVersion = JSON.parse(readFileSync(join(root, "package.json"), "utf8")).version;

/** The command lines of all that runs, but for etcd, whose cluster token is the URL, and agents, whose older units name it. */
function commandLines() {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      const words = readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0");
      return words[0].endsWith("/etcd") || words[1] === "run" ? [] : words.join(" ");
    } catch {
      return [];
    }
  });
}

/** Installed nodes, of which those beyond `size` stand by. With `program` they run that, and the etcd on their PATH. */
async function installedCluster(from, to, size, total, program?) {
  const service = await serve([], { command: [executable] });
  const [token, secret] = [await service.newToken(size), program ? undefined : newSecret()];
  const { folder, versions } = await mirrorFolder(...(program ? [] : [from]), ...to);
  const mirror = `file://${folder}`;
  const nodes = await etcdNodes(from, total, { scheme: secret ? "https" : "http" });
  for (const [index, node] of nodes.entries()) {
    const machine = await bootMachine(from, node.name);
    node.machine = machine;
    await machine.sh("mkdir -p opt local/bin && mount -B opt /opt && mount -B local /usr/local");
    const install = program
      ? `cp ${program} /usr/local/bin/ && /usr/local/bin/muster install`
      : `curl -fsS ${service.origin}/install.sh | sh -s -- --etcd-version ${versions[from]} --etcd-mirror ${mirror}`;
    const flags = `--peer-url ${node.peerUrl} --client-url ${node.clientUrl} --dead-after 30s`;
    const own = program ? `--name old-${node.name}` : `--zone z${index}`;
    if (index === size) await rosterIs(token, nodes.slice(0, size));
    await machine.sh(`${install} ${token.url} ${flags} ${own} -- --max-txn-ops 200`, {
      env: { MUSTER_SECRET: secret },
    });
    if (program) node.name = `old-${node.name}`;
    if (index < size) await until(async () => (await token.show()).members.length > index);
  }
  await rosterIs(token, nodes.slice(0, size));
  const health = async () => (await token.show()).health;
  await until(async () => (await health()).members.length === total);

  const home = scratchDir();
  const inventory = parse(readFileSync(join(example, "inventory.yml"), "utf8"));
  inventory.etcd.hosts = Object.fromEntries(
    nodes.map(({ machine }, index) => [`host${index}`, { ansible_ssh_executable: machine.ssh() }]),
  );
  Object.assign(inventory.etcd.vars, {
    ...{ muster_service: service.origin, etcd_mirror: mirror, ansible_user: "root" },
    ...{ ansible_python_interpreter: python, ansible_ssh_transfer_method: "piped" },
  });
  writeFileSync(join(home, "inventory.yml"), stringify(inventory));
  const ansible = fetchApplication("ansible");
  const hidden = [token.name, ...(secret ? [secret] : [])];
  let lastOutput = "";
  onTestFailed(() => console.error(lastOutput.replace(/^<host.*\n/gm, "").slice(-7000)));
  const each = (command) => Promise.all(nodes.map(({ machine }) => machine.sh(command)));
  return {
    ...{ token, nodes, secret, versions, health, each },
    /** Which agent runs on each node, and the files that it runs from. */
    stamps: () =>
      each(
        `systemctl show -p MainPID muster-node; stat -c '%n %i %y' /usr/local/bin/* ${unitPath}`,
      ),
    /** Runs the playbook at its most talkative. Neither its output nor a new command line may give the cluster away. */
    async play(...flags) {
      const [before, lines] = [new Set(commandLines()), new Set()];
      const watch = setInterval(() => {
        for (const line of commandLines()) if (!before.has(line)) lines.add(line);
      }, 100);
      const words = ["-i", join(home, "inventory.yml"), "upgrade.yml", "-vvv", "--diff", ...flags];
      const { code, stdout, stderr } = await run(python, ["-m", "ansible", "playbook", ...words], {
        cwd: example,
        env: {
          PYTHONPATH: ansible,
          HOME: home,
          LC_ALL: "C.UTF-8",
          ANSIBLE_PIPELINING: "1",
          ANSIBLE_REMOTE_TMP: "/run/ansible",
        },
      }).finally(() => clearInterval(watch));
      lastOutput = stdout + stderr;
      for (const text of hidden) {
        expect(lastOutput).not.toContain(text);
        expect([...lines].filter((line) => line.includes(text))).toEqual([]);
      }
      const restarted = stdout.matchAll(/TASK \[Restart the unit\][\s\S]*?^(\w+): \[(\w+)/gm);
      return {
        code,
        output: lastOutput,
        /** From the last task on. */
        ending: stdout.slice(stdout.lastIndexOf("TASK [")),
        restarted: [...restarted].flatMap(([, how, host]) => (how === "changed" ? host : [])),
        changes: [...stdout.matchAll(/ changed=(\d+)/g)].map(([, count]) => Number(count)),
      };
    },
  };
}

/** Writes through any member until `finish`, which checks that each has every acknowledged key. */
async function startWriter({ nodes, secret }) {
  const members = nodes.slice(0, 3);
  const folder = scratchDir();
  if (secret)
    await muster(["cert", "root", "--out", folder, "--user", "root"], {
      env: { MUSTER_SECRET: secret },
    });
  const tls = secret ? ["--cacert=ca.crt", "--cert=root.crt", "--key=root.key"] : [];
  const ctl = (some, ...words) => [
    toolOf("3.6", "etcdctl"),
    [`--endpoints=${some.map(({ clientUrl }) => clientUrl)}`, ...tls, ...words],
    { cwd: folder },
  ];
  const acknowledged = [];
  let [isStopped, lastAt, longestGap] = [false, performance.now(), 0];
  const done = (async () => {
    for (let count = 0; !isStopped; count++, await sleep(250)) {
      if ((await run(...ctl(members, "--command-timeout=3s", "put", `w/${count}`, "1"))).code)
        continue;
      acknowledged.push(`w/${count}`);
      longestGap = Math.max(longestGap, performance.now() - lastAt);
      lastAt = performance.now();
    }
  })();
  const stop = () => {
    isStopped = true;
    return done;
  };
  onTestFinished(stop);
  return async function finish() {
    await stop();
    console.log(`${acknowledged.length} writes, at most ${Math.round(longestGap)} ms apart`);
    expect(acknowledged.length).toBeGreaterThan(20);
    expect(Math.max(longestGap, performance.now() - lastAt)).toBeLessThan(10_000);
    for (const member of members) {
      const keys = await output(...ctl([member], "get", "--prefix", "w/", "--keys-only"));
      expect(keys.split("\n")).toEqual(expect.arrayContaining(acknowledged));
    }
  };
}

test("etcd goes from 3.6 to 3.7: it stops at a failing node, goes on later, and then changes nothing", {
  timeout,
}, async () => {
  const cluster = await installedCluster("3.6", ["3.7"], 3, 4);
  const { nodes, versions, play, stamps, health, each } = cluster;
  const [first] = nodes;
  const units = await each(`cat ${unitPath} /etc/default/muster-node`);
  const finishWriting = await startWriter(cluster);
  const wanted = `--extra-vars=etcd_version=${versions["3.7"]}`;
  const before = await stamps();

  // The first follower has a flag that 3.7 has dropped.
  const dropped = " --experimental-compaction-batch-limit=1000";
  await first.machine.sh(
    `muster drain --name ${first.name} && muster drain --name ${first.name} --undo`,
  );
  await first.machine.sh(`sed -i '/^ExecStart=/s/$/${dropped}/' ${unitPath}`);
  await until(async () => (await health()).members[0].role === "follower");
  const failed = await play(wanted, "--extra-vars=wait_seconds=30");
  expect(failed).toMatchObject({ code: 2, restarted: ["host3", "host0"] });
  expect(failed.ending).toMatch(/n1 is not back[\s\S]*member-crash-looping/);
  expect((await stamps()).slice(1, 3)).toEqual(before.slice(1, 3));
  const meanwhile = await stamps();
  expect(await play(wanted, "--extra-vars=wait_seconds=3")).toMatchObject({
    code: 2,
    restarted: [],
  });
  expect(await stamps()).toEqual(meanwhile);

  await first.machine.sh(`sed -i 's/${dropped}//' ${unitPath} && systemctl restart muster-node`);
  const leader = (await health()).members.findIndex(({ role }) => role === "leader");
  expect(await play(wanted)).toMatchObject({
    code: 0,
    restarted: [`host${3 - leader}`, `host${leader}`],
  });
  expect(await health()).toMatchObject({
    status: "healthy",
    versions: { etcd: [versions["3.7"]] },
  });
  expect(await each(`cat ${unitPath} /etc/default/muster-node`)).toEqual(units);

  const after = await stamps();
  expect(await play(wanted)).toMatchObject({ code: 0, restarted: [], changes: [0, 0, 0, 0] });
  expect(await stamps()).toEqual(after);
  await finishWriting();
  for (const index of [0, 3]) {
    const table = await nodes[index].machine.sh("muster doctor");
    expect(table).toMatch(new RegExp(` z${index} +${versions["3.7"]} +${ownVersion}$`, "m"));
  }
});

test("the last release's agents are upgraded, and a package's etcd 3.5.16 is patched before 3.6", {
  timeout,
}, async () => {
  const cluster = await installedCluster(
    "3.5.16",
    ["3.5", "3.6"],
    3,
    3,
    await releasedExecutable(),
  );
  const { versions, play, stamps, health, each } = cluster;
  expect((await health()).versions).toEqual({ etcd: ["3.5.16"], agent: ["<0.2.0"] });
  const finishWriting = await startWriter(cluster);
  const [before, units] = [await stamps(), await each(`cat ${unitPath}`)];
  const early = await play(`--extra-vars=etcd_version=${versions["3.6"]}`);
  expect(early).toMatchObject({
    code: 2,
    ending: expect.stringContaining("Do not upgrade to 3.6 yet"),
  });
  expect(await play("--check")).toMatchObject({
    code: 0,
    output: expect.stringContaining("gets the service's agent"),
  });
  expect(await stamps()).toEqual(before);

  const patched = await play(`--extra-vars=etcd_version=${versions["3.5"]} upgrade_agent=false`);
  expect([patched.code, (await health()).versions]).toEqual([
    0,
    { etcd: [versions["3.5"]], agent: ["<0.2.0"] },
  ]);
  expect((await play()).code).toBe(0);
  expect(await health()).toMatchObject({
    status: "healthy",
    versions: { etcd: [versions["3.5"]], agent: [ownVersion] },
  });
  expect(await each(`cat ${unitPath}`)).toEqual(
    units.map((unit) => unit.replace(/--etcd=\S+/, "--etcd=/usr/local/bin/etcd")),
  );
  await finishWriting();
});

test("a cluster of one is upgraded only if its outage is accepted, and no version is skipped", {
  timeout,
}, async () => {
  const { versions, play, stamps, health } = await installedCluster("3.5", ["3.6", "3.7"], 1, 1);
  const before = await stamps();
  const to = (minor, more = "") => play(`--extra-vars=etcd_version=${versions[minor]} ${more}`);
  expect(await to("3.7", "allow_outage=true")).toMatchObject({
    code: 2,
    ending: expect.stringContaining("cannot run the member"),
  });
  expect(await to("3.6")).toMatchObject({
    code: 2,
    ending: expect.stringContaining("A cluster of 1 is down"),
  });
  expect(await stamps()).toEqual(before);
  expect(await to("3.6", "allow_outage=true")).toMatchObject({ code: 0, restarted: ["host0"] });
  expect(await health()).toMatchObject({
    status: "healthy",
    versions: { etcd: [versions["3.6"]] },
  });
});
