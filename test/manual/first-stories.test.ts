import { symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { commandsIn } from "../support/manual.ts";
import { root } from "../support/muster.ts";
import { start } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

/** Types a story into a shell on a machine of its own, in a clone as `npm ci` leaves it. */
async function type(shell, version, [first, ...blocks]) {
  expect(first).toBe("npm ci && npm start\n");
  const clone = scratchDir();
  for (const name of ["package.json", "dist", "build"])
    symlinkSync(join(root, name), join(clone, name));
  const story = [
    "ip link set lo up",
    "npm start --ignore-scripts > service.log 2>&1 & disown",
    "until curl -sf localhost:8087/health; do sleep 0.2; done",
    ...blocks.map((block) => `${block}echo "exit $?"`),
  ];
  writeFileSync(join(clone, "story"), `${story.join("\n")}\n`);
  const machine = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc"];
  const running = start(pathOf("unshare"), [...machine, "sh", "-c", `${shell} story; exit`], {
    cwd: clone,
    env: { PATH: `${dirname(pathOf(`etcd-${version}`))}:${process.env.PATH}`, TMPDIR: clone },
  });
  await running.exited;
  const codes = [...running.stdout.matchAll(/exit (\d+)$/gm)].map(([, code]) => Number(code));
  return { codes, printed: running.stdout.replace(/\s+/g, " ") };
}

const onOneMachine = (page) => commandsIn(page).filter((block) => !/example\.com/.test(block));

for (const version of ["3.6", "3.7"])
  testWith(`etcd-${version}`, "unshare")(
    `the README boots etcd ${version}, and its doctor tells that a new token is ignored`,
    async () => {
      const [serve, v2, v3, doctor] = onOneMachine("README.md");
      const mint = v2.slice(0, v2.indexOf("\n") + 1);
      const boot = `${(version === "3.7" ? mint + v3 : v2).trim()} > etcd.log 2>&1 &
        for try in $(seq 100); do etcdctl put key value && break; sleep 0.2; done\n`;
      const { codes, printed } = await type("bash", version, [
        ...[serve, boot, "kill $!; wait $!; true\n", boot, doctor],
      ]);
      expect(codes).toEqual([0, 0, 0, 1]);
      expect(printed).toMatch(/OK .* OK .* Cause: n1: etcd ignores its discovery token/);
      expect(printed).toMatch(/Keep the data.* Start empty/);
      // A node that waits on Muster may be restarted.
      expect(printed).toMatch(/It waits for the others\. (?!Unless)/);
    },
  );

testWith("etcd-3.6", "unshare", "zsh")(
  "getting started leads through discovery, a secure cluster, an application and a recovery",
  async () => {
    const blocks = onOneMachine("docs/getting-started.md");
    const { codes, printed } = await type("zsh -f", "3.6", blocks);
    expect(codes).toEqual(blocks.slice(1).map(() => 0));
    const seen = [
      "is healthy: 3 of 3 voters up, by probes",
      "Cluster demo \\S+ is healthy: 3 of 3 voters up",
      "greeting hello",
      "Source: the data dir of a1",
      "Recovered: cluster \\w+ takes writes, with 3 of 3 voters",
      "greeting hello",
    ];
    expect(printed).toMatch(new RegExp(seen.join(".*")));
  },
  300_000,
);
