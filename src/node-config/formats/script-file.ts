import type { ConfigSource } from "../faults.ts";
import { knownFile } from "../files.ts";
import { runScript } from "../launch/command.ts";
import { Launch } from "../launch/launch.ts";
import type { Contents, Starter } from "./contents.ts";
import type { Provisioned } from "./provisioning.ts";

/** A shell script, and the files that it writes with here-documents. */
export function readScript(text: string, source: ConfigSource): Provisioned {
  const trial = new Launch(source, { files: [], installed: null, spent: { characters: 0 } });
  runScript(trial, text);
  return {
    files: [knownFile({ path: source.path, text }, "script")],
    embedded: Array.from(trial.written, ([path, body]) => ({ path, read: () => body })),
  };
}

/** A file of etcd's flags, which a shell expands, as MicroK8s keeps one. */
export function readFlagsFile(text: string, source: ConfigSource): Partial<Contents> {
  const lines = text.split("\n").map((line) => line.replace(/(?:^|\s)#.*|\\$/, ""));
  const start: Starter["start"] = (launch) =>
    runScript(launch, `etcd ${lines.join(" ")}`).map((node) =>
      Object.assign(node, { program: null }),
    );
  return { starters: [{ name: source.path, source, layers: [], start }] };
}
