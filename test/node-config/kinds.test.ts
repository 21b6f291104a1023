import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { configFaultCodes } from "../../src/node-config/node-config.ts";
import { readNodeConfigs } from "../../src/node-config/read.ts";
import { scratchDir } from "../support/scratch.ts";
import { codesOf, fixtures, nodeOf, service, url } from "./files.ts";

test.for([
  [
    "cloud-config-no-scheme.yaml",
    {
      name: null,
      dataDir: null,
      hostDataDir: null,
      discovery: "http://127.0.0.1:8087/<our token>",
      unit: "etcd2.service",
    },
    ["discovery-placeholder", ...Array(4).fill("url-no-scheme")],
  ],
  [
    "cloud-config-underscores.yaml",
    {
      name: "bravo",
      dataDir: "/srv/etcd",
      discovery: url,
      peerUrls: ["http://$private_ipv4:2380"],
      discoverySource: { kind: "cloud-config" },
    },
    [],
  ],
  [
    "etcd-crlf.env",
    { name: "charlie", dataDir: "/var/lib/etcd/default.etcd", walDir: null, discovery: `${url}/` },
    ["url-empty-host", "discovery-trailing-slash", "discovery-with-initial-cluster"],
  ],
  [
    "etcd.service 20-cluster.conf",
    {
      name: "delta",
      hostDataDir: "/var/lib/etcd2",
      hostWalDir: "/mnt/wal",
      discovery: url,
      peerUrls: ["http://127.0.0.4:2380", "http://[::1]:2380"],
      unit: "etcd.service",
      discoverySource: { path: join(fixtures, "20-cluster.conf") },
    },
    [],
  ],
  [
    "butane.yaml",
    { name: "echo", dataDir: null, hostDataDir: null, discovery: url, unit: "etcd-member.service" },
    [],
  ],
  [
    "etcd-flat-v3.yaml",
    { name: "foxtrot", dataDir: "/var/lib/etcd", discovery: null, discoveryToken: null },
    ["config-ignored-setting", "config-ignored-setting"],
  ],
  [
    "compose.yaml",
    { name: "golf", dataDir: "/etcd-data/golf", hostDataDir: "/srv/store/golf", discovery: url },
    ["config-not-given"],
  ],
  [
    "pod.yaml",
    {
      name: "hotel",
      hostDataDir: "/mnt/etcd",
      discoveryToken: "0123",
      discoveryEndpoints: ["127.0.0.1:8088"],
      peerUrls: ["https://$(POD_IP):2380"],
    },
    [],
  ],
  [
    "container-linux.yaml",
    { name: "{HOSTNAME}", discovery: url, discoverySource: { kind: "container-linux-config" } },
    [],
  ],
  [
    "ignition.json",
    {
      name: "india",
      dataDir: null,
      hostDataDir: "/srv/india.etcd",
      discovery: url,
      unit: "store.service",
      discoverySource: { kind: "ignition" },
    },
    [],
  ],
  [
    "cloud-init-runcmd.yaml",
    {
      name: "juliett",
      hostDataDir: "/var/lib/etcd",
      discovery: url,
      peerUrls: ["http://$(hostname -i):2380"],
    },
    [],
  ],
])("reads %s", async ([names, expected, codes]) => {
  const [node] = await readNodeConfigs(names.split(" ").map((name) => join(fixtures, name)));
  expect(node).toMatchObject(expected);
  expect(codesOf(node)).toEqual(codes);
});

const samples = readdirSync(fixtures).filter((name) => !name.startsWith("."));

test.for(samples)("%s reads the same however it is saved", (name) => {
  const text = readFileSync(join(fixtures, name), "utf8").replaceAll("\r", "");
  const saved = [
    `\uFEFF${text}`,
    text.replaceAll("\n", "\r\n"),
    text.trimEnd(),
    `${text}\n\n`,
    text.replace(/(?<!\\)\n/g, "  \n"),
  ];
  for (const form of saved) expect(nodeOf({ [name]: form })).toEqual(nodeOf({ [name]: text }));
});

test.for([
  ["binary", Buffer.from("ETCD_NAME=a", "utf16le"), /binary or UTF-16/],
  ["oversized", "#".repeat(2 ** 20 + 1), /too large/],
  ["broken YAML", "name: a\n\tdata-dir: /b\n", /line \d: not valid YAML/],
  ["a pasted fence", "```yaml\ncommand: etcd --name a\n```\n", /line 1: remove the Markdown fence/],
  [
    "a comment above JSON",
    '// exported\n{\n"command": "/bin/etcd --name a"\n}\n',
    /line 1: YAML and JSON have no \/\/ comments/,
  ],
  ["a no-break space", "name: a\ndata-dir:\u00A0/b\n", /line 2: replace the no-break space/],
  ["a comment in JSON", '// node\n{"name": "a"}', /line 1: YAML and JSON have no/],
  ["a repeated key", "name: a\nname: b\n", /line 2: "name" is set twice/],
  ["an open quote", 'ETCD_NAME=a\nETCD_DATA_DIR="/b\nETCD_WAL_DIR="/c"\n', /line 2: the quote/],
  ["an open quote in a unit", service('Environment="A=b'), /line 2: Environment= has a quote/],
])("names the cause for %s", async ([, content, cause]) => {
  const path = join(scratchDir(), "file");
  writeFileSync(path, content);
  const [node] = await readNodeConfigs([join(fixtures, "etcd.service"), path]);
  expect(node).toMatchObject({ dataDir: "/var/lib/etcd2", hostDataDir: null });
  expect(node.faults).toEqual([
    { code: "config-unreadable", severity: "error", message: expect.stringMatching(cause) },
  ]);
});

test("a missing file and a folder are faults", async () => {
  const [{ faults }] = await readNodeConfigs([join(scratchDir(), "none"), fixtures]);
  expect(faults.map(({ message }) => /ENOENT|EISDIR/.exec(message)[0])).toEqual([
    "ENOENT",
    "EISDIR",
  ]);
});

test.for(["", "# nothing\n", "colour: blue\n", "#cloud-config\nhostname: a\n", "A=b\n"])(
  "%j holds no settings",
  (text) => expect(codesOf(nodeOf({ file: text }))).toEqual(["config-empty"]),
);

test("a file of comments is an error only where nothing else is given", () => {
  const etcd = "# ETCD_NAME=a\n";
  expect(nodeOf({ etcd }).faults).toMatchObject([{ code: "config-empty", severity: "error" }]);
  const unit = service("EnvironmentFile=-/etc/default/%p", "ExecStart=etcd --name b");
  expect(nodeOf({ "etcd.service": unit, etcd })).toMatchObject({ name: "b", faults: [] });
});

test("etcd's own file keeps scalars as text and nests v3 discovery", () => {
  const text =
    "Name: '1e5'\ndiscovery-config:\n  token: '0123'\n  client:\n    endpoints: [a:1, b:2]\n";
  expect(nodeOf({ file: text })).toMatchObject({
    name: "1e5",
    discoveryToken: "0123",
    discoveryEndpoints: ["a:1", "b:2"],
    faults: [],
  });
});

test("cloud-config's packed files, units and drop-ins are joined", () => {
  const packed = gzipSync(`#!/bin/sh\nexec etcd --config-file /opt/node.yml\n`).toString("base64");
  const text = `#cloud-config
write_files:
  - { path: /opt/start-etcd, encoding: gz+b64, content: ${packed} }
  - { path: /opt/node.yml, content: !!binary ${btoa("name: kilo")} }
  - { path: /opt/logo.png, encoding: b64, content: AAAA }
coreos:
  units:
    - name: store.service
      content: ${JSON.stringify(service("ExecStart=/opt/start-etcd"))}
      drop-ins:
        - { name: 10-dir.conf, content: ${JSON.stringify(service("WorkingDirectory=/srv"))} }
`;
  expect(nodeOf({ file: text })).toMatchObject({
    hostDataDir: "/srv/kilo.etcd",
    unit: "store.service",
    faults: [],
  });
});

test("compose takes overrides, .env, env_file and relative mounts", () => {
  const node = nodeOf({
    "/app/compose.yaml":
      "services:\n  db:\n    image: etcd:${TAG}\n    env_file: node.env\n    command: [--name, '${NODE}']\n    volumes: ['data:/data']",
    "/app/override.yaml":
      "services:\n  db:\n    volumes: [{type: bind, source: ./state, target: /data}]",
    "/app/.env": "NODE=lima\nTAG=3",
    "/app/node.env": "ETCD_DATA_DIR=/data/db",
  });
  expect(node).toMatchObject({ name: "lima", hostDataDir: "/app/state/db", faults: [] });
});

test("the manual lists every fault code", () => {
  const page = readFileSync(join(fixtures, "../../../docs/reference/doctor.md"), "utf8");
  expect(configFaultCodes.filter((code) => !page.includes(`| \`${code}\` |`))).toEqual([]);
});
