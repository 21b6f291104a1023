// `npm run binary`: puts the bundle and the package's files into a copy of Node.
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import { readDownload } from "./downloads.ts";
import {
  architectureOf,
  buildMark,
  bundlePath,
  executableName,
  markName,
  packedPaths,
} from "./executable.ts";
import { addonName, indexName, listOwnFiles, ownFolders, ownPath } from "./own-files.ts";

interface Parts {
  node: string;
  addon: string | undefined;
  out: string;
  isOnlyIfStale: boolean;
}

const require = createRequire(import.meta.url);
const fuse = "NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2";

/** Why a Node is no base for an executable that runs on other hosts. */
function whyUnfit(node: Buffer): string | undefined {
  if (architectureOf(node) === undefined) return "is not a Linux program for x64 or arm64";
  if (!node.includes(fuse) || /\blib(node|uv|icuuc)\.so/.test(node.toString("latin1", 0, 8 << 20)))
    return "needs libraries of its distribution. Use a build from nodejs.org";
  return node.includes(`/${process.version}/`)
    ? undefined
    : `is not ${process.version}, as the Node that runs this is`;
}

function readParts(): Parts {
  const text = { type: "string" } as const;
  const { values } = parseArgs({
    options: { node: text, "sqlite-addon": text, out: text, "if-stale": { type: "boolean" } },
  });
  const node = values.node ?? process.execPath;
  const bytes = readFileSync(node);
  const fault = whyUnfit(bytes);
  if (fault) throw new Error(`${node} ${fault}`);
  const architecture = architectureOf(bytes) ?? "";
  const isNative = architecture === process.arch && process.platform === "linux";
  const addon =
    values["sqlite-addon"] ??
    (isNative ? require.resolve(`better-sqlite3/build/Release/${addonName}`) : undefined);
  if (addon && architectureOf(readFileSync(addon)) !== architecture)
    throw new Error(`${addon} is not for ${architecture}`);
  const out = resolve(
    values.out ?? ownPath(`build/${isNative ? "muster" : executableName(architecture)}`),
  );
  return { node, addon, out, isOnlyIfStale: values["if-stale"] ?? false };
}

function makeBlob({ node, addon }: Parts, folder: string): Buffer {
  const index = ownFolders.map((own) => [own, listOwnFiles(own)] as const);
  const config = {
    main: "muster.cjs",
    output: "blob",
    disableExperimentalSEAWarning: true,
    // Compiled code fits only the Node that made it.
    useCodeCache: node === process.execPath,
    assets: {
      ...Object.fromEntries(packedPaths().map((path) => [path, ownPath(path)])),
      ...(addon && { [addonName]: resolve(addon) }),
      [indexName]: indexName,
      [markName]: markName,
    },
  };
  // By a relative name, so that the executable holds no path of the machine that made it.
  copyFileSync(bundlePath(), join(folder, config.main));
  writeFileSync(join(folder, indexName), JSON.stringify(Object.fromEntries(index)));
  writeFileSync(join(folder, markName), buildMark());
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  execFileSync(process.execPath, ["--experimental-sea-config", "config.json"], {
    cwd: folder,
    stdio: "pipe",
  });
  return readFileSync(join(folder, config.output));
}

async function pack(parts: Parts): Promise<void> {
  mkdirSync(dirname(parts.out), { recursive: true });
  const folder = mkdtempSync(`${parts.out}.`);
  try {
    const draft = join(folder, "muster");
    copyFileSync(parts.node, draft);
    chmodSync(draft, 0o755);
    await require("postject").inject(draft, "NODE_SEA_BLOB", makeBlob(parts, folder), {
      sentinelFuse: fuse,
    });
    writeFileSync(`${draft}.gz`, gzipSync(readFileSync(draft), { level: 2 }));
    renameSync(`${draft}.gz`, `${parts.out}.gz`);
    renameSync(draft, parts.out);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
  console.log(
    `${parts.out}${parts.addon ? "" : " (without SQLite: give --sqlite-addon for that)"}`,
  );
}

try {
  const parts = readParts();
  const present = parts.isOnlyIfStale
    ? await readDownload(parts.out).catch(() => undefined)
    : undefined;
  if (!present?.isCurrent) await pack(parts);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
