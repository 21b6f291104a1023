// `npm run build` ends with this. It makes one script of the command, and one of the console.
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

/** The console imports the service's rules, and must not get a package or a module of Node with them. */
const ownCodeOnly: Plugin = {
  name: "own-code-only",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^[^.]/ }, ({ path, kind }) =>
      kind === "entry-point"
        ? null
        : {
            errors: [{ text: `the console imports this file, so it cannot use ${path}` }],
          },
    ),
};

await build({
  entryPoints: [ownPath("src/console/main.ts")],
  outfile: ownPath("dist/console/main.js"),
  bundle: true,
  target: "es2023",
  format: "esm",
  plugins: [ownCodeOnly],
  minifyWhitespace: true,
  minifySyntax: true,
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
  plugins: [englishOnly],
  // Names stay, so that a stack trace can be read.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "eof",
  logLevel: "warning",
});
