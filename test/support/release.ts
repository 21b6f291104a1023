import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { root } from "./muster.ts";
import { output } from "./processes.ts";
import { scratchDir } from "./scratch.ts";

/** The commit of the last release. */
export const released = "7db3cb5";

/** Builds the released command from the repository's history, and returns its path. */
export async function releasedCli() {
  const cwd = scratchDir();
  await output("git", ["archive", "-o", join(cwd, "source.tar"), released], { cwd: root });
  await output("tar", ["-xf", "source.tar"], { cwd });
  symlinkSync(join(root, "node_modules"), join(cwd, "node_modules"));
  const tsc = join(root, "node_modules/.bin/tsc");
  for (const project of [".", "src/console"])
    await output(tsc, ["-p", project, "--noCheck", "--declaration", "false"], { cwd });
  await output(process.execPath, ["dist/program/bundle.js"], { cwd });
  return join(cwd, "dist/cli/main.js");
}

/** The same for its executable. */
export async function releasedExecutable() {
  const cwd = join(await releasedCli(), "../../..");
  await output(process.execPath, ["dist/program/pack.js"], { cwd });
  return join(cwd, "build/muster");
}
