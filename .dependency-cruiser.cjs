// Each folder of src/, and the folders that it may import.
const mayImport = {
  etcd: [],
  console: ["doctor", "tokens"],
  tokens: ["etcd"],
  store: ["tokens"],
  doctor: ["tokens", "etcd"],
  server: ["doctor", "tokens", "etcd"],
  agent: ["doctor", "tokens", "etcd"],
};

module.exports = {
  forbidden: [
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } },
    },
    {
      name: "console-imports-only-types",
      severity: "error",
      from: { path: "^src/console/" },
      to: { pathNot: "^src/console/", dependencyTypesNot: ["type-only"] },
    },
    ...Object.entries(mayImport).map(([folder, allowed]) => ({
      name: `${folder}-imports-downward`,
      severity: "error",
      from: { path: `^src/${folder}/` },
      to: { path: "^src/", pathNot: `^src/(${[folder, ...allowed].join("|")})/` },
    })),
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
