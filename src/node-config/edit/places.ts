import { basename, dirname } from "node:path";
import { variableOf } from "../../etcd/command-line.ts";
import type { NodeConfig } from "../node-config.ts";
import { quotedForms } from "./quoting.ts";
import { type Spot, splice } from "./spot.ts";
import { wordSpots } from "./word-spots.ts";
import { yamlSpots } from "./yaml-spots.ts";

/** Texts by real path, with plain line ends. A file that is referred to but missing is empty. */
export type Texts = ReadonlyMap<string, string>;
type NodeFile = NodeConfig["files"][number];

/** A spot, and the file that it is in. */
export interface Place extends Spot {
  path: string;
}

const dropInName = "zz-muster-configure.conf";
/** What comes before it is the root, which is not `/` in a mounted image. */
const vendorFolder = /^\/(?:usr\/)?lib\/|(?:\/usr|(?<!\/usr\/local))\/lib\/systemd\//;

/** Whether a file may be edited. An upgrade overwrites a vendor's file, a template serves other instances, and /dev/null masks. */
function isEditable(path: string): boolean {
  return !vendorFolder.test(path) && !/@\.service(?:$|\.d\/)|^\/dev\/null$/.test(path);
}

/** The drop-in for what cannot be written into a unit's own files. */
export function dropInOf({ unit, files }: NodeConfig): string | undefined {
  const path = files.find(({ kind }) => kind === "systemd-unit")?.path;
  if (!unit || !path) return undefined;
  const root = path.search(vendorFolder);
  const folder =
    root < 0
      ? dirname(path).replace(/\/[^/]*\.service\.d$/, "")
      : `${path.slice(0, root)}/etc/systemd/system`;
  return `${folder}/${unit}.d/${dropInName}`;
}

function spotsIn({ kind }: NodeFile, text: string): Spot[] {
  const isEtcdFile = kind === "etcd-config-file";
  const isYaml = isEtcdFile || kind === "pod" || kind === "compose";
  return isYaml ? yamlSpots(text, isEtcdFile) : wordSpots(text);
}

/** The spots in the files that may be edited. Later files come first, as they win. */
export function placesOf(node: NodeConfig, texts: Texts): Place[] {
  return node.files
    .filter(({ path }) => isEditable(path))
    .toReversed()
    .flatMap((file) =>
      spotsIn(file, texts.get(file.path) ?? "").map((spot) => ({ ...spot, path: file.path })),
    );
}

/** `muster run` has its URL as a bare word, which is found by its text. */
export function urlPlaces({ discovery, files }: NodeConfig, texts: Texts): Place[] {
  return files.flatMap(({ path }) => {
    const text = texts.get(path) ?? "";
    const parts = discovery && isEditable(path) ? text.split(discovery) : [];
    return parts.slice(1).map((_, index): Place => {
      const start = parts.slice(0, index + 1).join(discovery ?? "").length;
      const end = start + (discovery ?? "").length;
      const set = (value: string): string[] =>
        quotedForms(value, "", "").map((form) => splice(text, start, end, form));
      return { path, name: "discovery", isVariable: false, set, remove: () => [], add: () => [] };
    });
  });
}

const withLine = (text: string, line: string): string =>
  `${text.replace(/[^\n]$/, "$&\n")}${line}\n`;

/** Guesses at adding a variable: at the end of an environment file, and last of all in a drop-in. */
export function guessesAtEnds(
  node: NodeConfig,
  texts: Texts,
  name: string,
  value: string,
): Texts[] {
  const missing = [...texts.keys()].filter(
    (path) => texts.get(path) === "" && !/^\/run\/|\.service(?:$|\.d\/)/.test(path),
  );
  const present = node.files.filter(({ kind }) => kind === "environment-file").toReversed();
  const append = (path: string, lead: string, start = ""): Texts[] =>
    quotedForms(value, "", "").map((form) => {
      const text = withLine(texts.get(path) || start, `${lead}${variableOf(name)}=${form}`);
      return new Map(texts).set(path, text);
    });
  const dropIn = dropInOf(node);
  const paths = [...present.map(({ path }) => path), ...missing].filter(isEditable);
  return [
    ...paths.flatMap((path) => append(path, "")),
    ...(dropIn ? append(dropIn, "Environment=", "[Service]") : []),
  ];
}

/** Copies a vendor's command into the drop-in, as nothing else can change the flags in it. */
export function withOwnCommand(node: NodeConfig, texts: Texts): Texts | undefined {
  const dropIn = dropInOf(node);
  const [path, command] =
    node.files
      .filter(({ kind }) => kind === "systemd-unit")
      .flatMap(({ path }) =>
        (texts.get(path)?.match(/^[ \t]*ExecStart *=(?:.*\\\n)*.*/gm) ?? []).map((line) => [
          path,
          line,
        ]),
      )
      .at(-1) ?? [];
  if (!dropIn || !path || isEditable(path)) return undefined;
  const lines = `# Copied from ${basename(path)}, to change its flags.\nExecStart=\n${command}`;
  return new Map(texts).set(dropIn, withLine(texts.get(dropIn) || "[Service]", lines));
}
