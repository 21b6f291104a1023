import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { writeEdits } from "../../../src/node-config/edit/disk.ts";
import { planConfigure } from "../../../src/node-config/edit/plan.ts";
import { scratchDir } from "../../support/scratch.ts";

/** Files in a scratch folder, which they call ROOT. The first one is given to the command. */
export function machine(files) {
  const root = scratchDir();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text.replaceAll("ROOT", root));
  }
  const read = (name) => readFileSync(join(root, name), "utf8").replaceAll(root, "ROOT");
  return {
    root,
    /** Every file but the backups. */
    files: () =>
      Object.fromEntries(
        readdirSync(root, { recursive: true })
          .filter((name) => statSync(join(root, name)).isFile())
          .filter((name) => !/^\..*\.muster-/.test(basename(name)))
          .map((name) => [name, read(name)]),
      ),
    /** An empty value unsets. */
    async configure(settings, { config = Object.keys(files).slice(0, 1), ...rest } = {}) {
      const changes = Object.entries(settings).map(([name, value]) => ({ name, value }));
      const paths = config.map((name) => join(root, name));
      const plan = planConfigure({ config: paths, changes, ...rest }, Date.now());
      await writeEdits(plan.edits);
      return plan;
    },
  };
}
