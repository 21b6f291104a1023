import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { expect } from "vitest";
import { scratchDir } from "./scratch.ts";

/** Names that a shell would act on. */
export const oddNames = [
  "n1$(touch x)",
  "n1`touch x`",
  "n1!! !$ !x",
  `it's "$URL"; touch x #`,
  "a\ntouch x\n",
  "-n1\t1\\",
  "--",
  "=sh",
  "~ * {a,b} é ^a^b",
];

const shells = [
  ["zsh", "-f", "-i"],
  ["bash", "--norc", "--noediting", "-i"],
  ["dash", "-i"],
];
const programs = ["muster", "sudo", "etcdctl", "openssl"];

/** Types commands into each interactive shell, and gives the words that each call's program got. They must do nothing else. */
export function paste(commands) {
  const prelude = [
    "URL=u KEY=k STORE=s",
    ...programs.map((name) => `${name}() { printf '%s\\0' ${name} "$@"; printf '\\1'; }`),
  ];
  const [first, ...others] = shells.map(([shell, ...flags]) => {
    const cwd = scratchDir();
    const { stdout } = spawnSync("setsid", ["-w", shell, ...flags], {
      input: `${[...prelude, ...commands].join("\n")}\n`,
      env: { PATH: process.env.PATH, LANG: "C.UTF-8", HISTFILE: "/dev/null" },
      ...{ cwd, encoding: "utf8", timeout: 20_000 },
    });
    expect(readdirSync(cwd), shell).toEqual([]);
    const calls = stdout.split("\x01").slice(0, -1);
    return calls.map((call) => call.split("\0").slice(0, -1));
  });
  for (const other of others) expect(other).toEqual(first);
  return first;
}
