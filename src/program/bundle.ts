// `npm run build` ends with this. It makes one script of the command, and one of the console.
import { readFileSync, writeFileSync } from "node:fs";
import { build, type Plugin } from "esbuild";
import { bundlePath } from "./executable.ts";
import { ownPath } from "./own-files.ts";

/** zod would bring, and load, its messages in fifty languages. */
const englishOnly: Plugin = {
  name: "english-only",
  setup: ({ onLoad }) =>
    onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    })),
};

/** undici would load its fetch, WebSocket, caches and mocks before an agent's first request. */
const clientsOnly: Plugin = {
  name: "clients-only",
  setup: ({ onLoad }) =>
    onLoad({ filter: /node_modules.undici.index\.js$/ }, () => ({
      contents: `require("./lib/dispatcher/dispatcher").prototype.request = require("./lib/api/api-request");
        exports.Client = require("./lib/dispatcher/client");
        exports.Pool = require("./lib/dispatcher/pool");`,
    })),
};

const consolePackages = ["preact", "shlex", "yaml"];

/** The console imports the service's rules, and must not get another package or a module of Node with them. */
const ownCodeOnly: Plugin = {
  name: "own-code-only",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^[^.]/ }, ({ path, kind }) =>
      kind === "entry-point" || consolePackages.includes(path.replace(/\/.*/, ""))
        ? null
        : {
            errors: [{ text: `the console imports this file, so it cannot use ${path}` }],
          },
    ),
};

// Their own files carry no notice, and their licences ask for one in every copy.
const licences = consolePackages.map((name) => {
  const licence = new URL("LICENSE", import.meta.resolve(`${name}/package.json`));
  return `/*! This file includes ${name}.\n\n${readFileSync(licence, "utf8")}*/`;
});

await build({
  entryPoints: [ownPath("src/console/main.tsx")],
  outfile: ownPath("dist/console/main.js"),
  bundle: true,
  target: "es2023",
  format: "esm",
  banner: { js: licences.join("\n") },
  plugins: [ownCodeOnly],
  minify: true,
  lineLimit: 200,
  logLevel: "warning",
});

// One file starts in a fraction of the time that its hundreds of modules take.
await build({
  entryPoints: [ownPath("dist/cli/program.js")],
  outfile: bundlePath(),
  bundle: true,
  platform: "node",
  target: "node20",
  // An executable can hold only CommonJS, and cannot `import()`.
  format: "cjs",
  supported: { "dynamic-import": false },
  define: { "import.meta.url": "ownUrl" },
  banner: { js: '"use strict";const ownUrl = require("node:url").pathToFileURL(__filename).href;' },
  external: ["pg-native"],
  plugins: [englishOnly, clientsOnly],
  // Names stay, so that a stack trace can be read.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "eof",
  logLevel: "warning",
});

// esbuild leaves regular expressions and licences as they are. For one wide character V8 would hold the whole script at two bytes each.
const escaped = (letter: string): string =>
  `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
writeFileSync(
  bundlePath(),
  readFileSync(bundlePath(), "utf8").replace(/[\u0080-\uffff]/g, escaped),
);
