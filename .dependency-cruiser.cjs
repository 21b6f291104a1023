// Each folder of src/, and the folders that it may import.
const rules = ["discovery", "cluster", "fleet", "secret", "etcd", "text"];
const mayImport = {
  text: [],
  program: [],
  etcd: ["text", "program"],
  "node-config": ["secret", "etcd", "text"],
  snapshots: ["etcd"],
  discovery: ["etcd", "text"],
  secret: ["discovery", "etcd"],
  cluster: ["discovery", "etcd", "text"],
  fleet: rules,
  store: ["program", ...rules],
  service: ["store", ...rules],
  api: ["node-config", ...rules],
  import: ["api", ...rules],
  proxy: ["api", "etcd"],
  operations: ["api", "snapshots", "node-config", "program", ...rules],
  doctor: ["operations", "api", "node-config", ...rules],
  agent: ["doctor", "operations", "api", "snapshots", ...rules],
  install: ["agent", "doctor", "operations", "node-config", "secret", "etcd", "program", "text"],
  server: ["doctor", "api", "service", "store", "program", ...rules],
  console: ["api", "node-config", ...rules],
};

module.exports = {
  forbidden: [
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true },
    },
    ...["doctor", "agent"].map((folder) => ({
      name: `${folder}-has-one-entry`,
      severity: "error",
      from: { pathNot: `^src/${folder}/` },
      to: { path: `^src/${folder}/`, pathNot: `^src/${folder}/index\\.ts$` },
    })),
    ...Object.entries(mayImport).map(([folder, allowed]) => ({
      name: `${folder}-imports-downward`,
      severity: "error",
      from: { path: `^src/${folder}/` },
      to: { path: "^src/", pathNot: `^src/(${[folder, ...allowed].join("|")})/` },
    })),
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
