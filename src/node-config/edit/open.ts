import { lstatSync } from "node:fs";
import { hostname } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { describeInstalled } from "../describe.ts";
import { matchFiles } from "../files.ts";
import { inDropInOrder } from "../formats/unit-file.ts";
import type { NodeConfig } from "../node-config.ts";
import { lookUpOnDisk } from "../read.ts";
import { choiceNameOf, type Draft } from "./change.ts";
import { readText, realPathOf } from "./disk.ts";
import { dropInOf, type Texts } from "./places.ts";
import type { Reading } from "./verify.ts";

/** Which node is meant. */
export interface Choice {
  config: readonly string[];
  unit?: string | undefined;
  node?: string | undefined;
}

const provisioning = /^(?:cloud-config|container-linux-config|butane|ignition)$/;

function provisioningFilesOf({ files, runner }: NodeConfig): NodeConfig["files"] {
  // A script that does not run etcd itself writes the unit that does.
  if (!runner && files.every(({ kind }) => kind === "script")) return files;
  return files.filter(({ kind }) => provisioning.test(kind));
}

function chosenIndex(nodes: NodeConfig[], { config, node: wanted }: Choice): number {
  const [setUp] = nodes.flatMap(provisioningFilesOf);
  if (setUp) {
    throw new Error(
      `nothing was written, as ${setUp.path} only sets up a new machine: give the unit or file that it installed`,
    );
  }
  const broken = nodes
    .flatMap(({ faults }) => faults)
    .find(({ code }) => code === "config-unreadable");
  if (broken) throw new Error(`nothing was written: ${broken.message}`);
  if (nodes.length === 0) {
    throw new Error(`nothing was written, as no etcd node is started by ${config.join(", ")}`);
  }
  const [match, ...more] = nodes.filter((node) =>
    [undefined, node.name, choiceNameOf(node)].includes(wanted),
  );
  if (match && more.length === 0) return nodes.indexOf(match);
  throw new Error(`pick one of these with --node: ${nodes.map(choiceNameOf).join(", ")}`);
}

/** Adds the drop-ins that lie beside ours, and puts all in the order in which systemd reads them. */
function withDropIns(paths: string[], dropIn: string | undefined, texts: Texts): string[] {
  if (!dropIn) return paths;
  const found = matchFiles(`${dirname(dropIn)}/*.conf`, lookUpOnDisk).map(({ path }) => path);
  const all = [...new Set([...paths, ...found, ...(texts.has(dropIn) ? [dropIn] : [])])];
  const rank = (path: string): string => (/\.d\/[^/]*\.conf$/.test(path) ? basename(path) : "");
  return all.sort((a, b) => inDropInOrder(rank(a), rank(b)));
}

/** Reads a node's files into memory. */
export function openDraft(choice: Choice): Draft {
  const given = choice.config.map((path) => resolve(path));
  const machine = {
    hostname: hostname(),
    unit: choice.unit?.replace(/(?:\.service)?$/, ".service"),
  };
  const missing = new Set<string>();
  const describe = (paths: string[], texts: Texts): NodeConfig[] =>
    describeInstalled(paths, machine, (path) => {
      const text = texts.get(realPathOf(path));
      const found = text ? { path, bytes: Buffer.from(text) } : lookUpOnDisk(path);
      if (!found && !lstatSync(path, { throwIfNoEntry: false })) missing.add(path);
      return found && text === "" ? { path, bytes: Buffer.alloc(0) } : found;
    }).map((node) => ({
      ...node,
      files: node.files.map(({ path, kind }) => ({ path: realPathOf(path), kind })),
    }));

  const [dropIn] = describe(given, new Map()).map(dropInOf);
  const nodesOf = (texts: Texts): NodeConfig[] =>
    describe(withDropIns(given, dropIn, texts), texts);
  const nodes = nodesOf(new Map());
  const index = chosenIndex(nodes, choice);
  const read = (texts: Texts): Reading => {
    const all = nodesOf(texts);
    return {
      node: all.length === nodes.length ? all[index] : undefined,
      others: all.toSpliced(index, 1),
    };
  };
  const node = nodes[index] as NodeConfig;
  const texts = new Map([
    ...[...missing].map((path) => [path, ""] as const),
    ...node.files.map(({ path }) => [path, readText(path)] as const),
  ]);
  return { node, others: nodes.toSpliced(index, 1), texts, read };
}
