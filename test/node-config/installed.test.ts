import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { describeInstalled } from "../../src/node-config/describe.ts";
import { runsNode } from "../../src/node-config/launch/programs.ts";
import {
  lookUpOnDisk,
  readInstalledConfigs,
  readProcessConfig,
} from "../../src/node-config/read.ts";
import { execEtcd } from "../../src/operations/shell/platforms/own-command.ts";
import { scratchDir } from "../support/scratch.ts";
import { codesOf, nodeOf, service, url } from "./files.ts";

const machine = { hostname: "n1.example", machineId: "ab12" };
const unit = "/lib/systemd/system/etcd.service";

/** The nodes that the first file starts on a machine that has these files. An error is an unreadable one. */
function installed(files, { paths = Object.keys(files).slice(0, 1), ...facts } = {}) {
  return describeInstalled(paths, { ...machine, ...facts }, (path) => {
    const content = files[path];
    if (content instanceof Error) return { path, failure: content };
    if (content !== undefined) return { path, bytes: Buffer.from(content) };
    const inside = Object.keys(files).filter((file) => dirname(file) === path);
    return inside[0] && { path, names: inside.map((file) => file.slice(path.length + 1)) };
  });
}

const debian = service(
  "Environment=ETCD_NAME=%H ETCD_DATA_DIR=/var/lib/etcd/default",
  "EnvironmentFile=-/etc/default/%p",
  "ExecStart=/usr/bin/etcd $DAEMON_ARGS",
);

test.for([{}, { "/etc/default/etcd": "# ETCD_NAME=a\n" }])(
  "Debian's stock unit beside %j",
  (files) => {
    expect(installed({ [unit]: debian, "/usr/bin/etcd": "\0ELF", ...files })).toMatchObject([
      {
        name: "n1.example",
        hostDataDir: "/var/lib/etcd/default",
        unit: "etcd.service",
        program: "/usr/bin/etcd",
        runner: null,
        files: [unit, ...Object.keys(files)].map((path) => ({ path })),
        isOpenEnded: false,
        faults: [],
      },
    ]);
  },
);

test("specifiers, globs and working directories are followed", () => {
  const files = {
    "/etc/systemd/system/kv@.service": service(
      "EnvironmentFile=/etc/%p/%i/*.env",
      "WorkingDirectory=/srv/%N",
      "ExecStart=etcd --name %l-%m --cert-file tls/%n.crt",
    ),
    "/etc/kv/a/2.env": "ETCD_DATA_DIR=two",
    "/etc/kv/a/1.env": "ETCD_DATA_DIR=one",
    "/etc/kv/a/3.env.old": "ETCD_DATA_DIR=old",
  };
  expect(installed(files, { unit: "kv@a.service" })).toMatchObject([
    {
      name: "n1-ab12",
      hostDataDir: "/srv/kv@a/two",
      hostFiles: { "cert-file": "/srv/kv@a/tls/kv@a.service.crt" },
      faults: [],
    },
  ]);
});

test.for([
  ["EnvironmentFile=-/etc/x", "", { "/etc/x": new Error("EACCES") }, /^\/etc\/x: EACCES/],
  ["EnvironmentFile=/etc/x", "", {}, /\/etc\/x, which does not exist/],
  ["", "--config-file /etc/x", { "/etc/x": new Error("EACCES") }, /^\/etc\/x: EACCES/],
  ["", "--config-file /etc/x", {}, /\/etc\/x, which does not exist/],
])("%s%s names why its file was not read", ([line, flag, files, cause]) => {
  expect(installed({ [unit]: service(line, `ExecStart=etcd ${flag}`), ...files })).toMatchObject([
    {
      unit: "etcd.service",
      hostDataDir: null,
      faults: [{ code: "config-unreadable", message: expect.stringMatching(cause) }],
    },
  ]);
});

test.for([
  ["/etc/systemd/system/web.service", service("EnvironmentFile=/none", "ExecStart=/bin/web")],
  ["/etc/systemd/system/web.service", service('ExecStart=/bin/web "')],
  ["/etc/systemd/system/save.service", service("ExecStart=etcdctl snapshot save /a")],
  ["/etc/kubernetes/manifests/api.yaml", "apiVersion: v1\nspec: {containers: [{image: api}]}"],
])("%s starts no node", ([path, text]) => {
  expect(installed({ [path]: text })).toEqual([]);
});

test("the script that Muster's own steps write is read back", () => {
  const [dropIn, script] = ["zz-muster.conf", "muster.sh"].map((name) => `${unit}.d/${name}`);
  const defaults = ["PEER", "CLIENT"].map(
    (side) =>
      `[ "$ETCD_LISTEN_${side}_URLS" ] || export ETCD_LISTEN_${side}_URLS=http://127.0.0.1:2;`,
  );
  const command = execEtcd({ program: "etcd" }, ["--name=b", "--data-dir=/srv/my kv"]);
  const files = {
    [unit]: debian,
    [dropIn]: service("ExecStart=", `ExecStart=/bin/sh ${script}`),
    [script]: `${defaults.join(" ")} ${command.code}\n`,
    "/etc/default/etcd": `ETCD_DISCOVERY=${url}\nETCD_LISTEN_PEER_URLS=http://127.0.0.1:1`,
  };
  const [node] = installed(files, { paths: [unit, dropIn] });
  expect(node.settings).toEqual({
    name: "b",
    "data-dir": "/srv/my kv",
    "listen-peer-urls": "http://127.0.0.1:1",
    "listen-client-urls": "http://127.0.0.1:2",
  });
  expect(node).toMatchObject({ runner: { kind: "script", path: script }, unsettled: [] });
  expect(codesOf(node)).not.toContain("config-flag-and-variable");
});

test("a script under etcd's name is followed into its container", () => {
  const files = {
    [unit]: service("ExecStart=/usr/local/bin/etcd --name a"),
    "/usr/local/bin/etcd": `#!/bin/bash
/usr/bin/docker run --env-file=/etc/etcd.env -v /srv:/data:rw --name=etcd1 quay.io/coreos/etcd:v3.5.6 /usr/local/bin/etcd "$@"`,
    "/etc/etcd.env": "ETCD_DATA_DIR=/data/a",
  };
  expect(installed(files)).toMatchObject([
    { name: "a", hostDataDir: "/srv/a", runner: { engine: "docker", name: "etcd1" }, faults: [] },
  ]);
});

test("docker run keeps the quotes of an --env-file, and compose does not", () => {
  const env = { "/etc/etcd.env": 'ETCD_NAME="a"\n' };
  const run = service("ExecStart=docker run --env-file /etc/etcd.env etcd:3.5");
  const [kept] = installed({ [unit]: run, ...env });
  expect(kept.name).toBe('"a"');
  expect(kept.faults[0].message).toContain("keeps the quotes as part of ETCD_NAME");
  const compose = "services: {a: {image: etcd, env_file: /etc/etcd.env}}";
  expect(installed({ "/srv/compose.yaml": compose, ...env })[0].name).toBe("a");
});

test.for([
  ['{"name": "web", "version": "1.0.0"}', null],
  ["name: CI\non: push\njobs: {}", null],
  ["name: a\nlog-level: debug", "a"],
])("a name alone does not make %j etcd's config file", ([text, name]) => {
  expect(installed({ "/srv/file": text })[0]?.name ?? null).toBe(name);
});

test("a pod's config file is found through its mounts, and a compose file's beside it", () => {
  const pod = `apiVersion: v1
spec:
  containers:
    - image: rancher/hardened-etcd:v3.5.9-k3s1
      args: [--config-file=/db/config]
      volumeMounts: [{name: db, mountPath: /db}]
  volumes: [{name: db, hostPath: {path: /srv/db}}]`;
  const config = "data-dir: /db\npeer-transport-security: {key-file: /db/key}";
  expect(installed({ "/m/etcd.yaml": pod, "/srv/db/config": config })).toMatchObject([
    {
      hostDataDir: "/srv/db",
      hostFiles: { "peer-key-file": "/srv/db/key" },
      runner: { kind: "pod", manifest: "/m/etcd.yaml" },
    },
  ]);
  const files = {
    "/app/compose.yaml": "services: {kv: {image: etcd, env_file: '${NODE}.env'}}",
    "/app/.env": "NODE=a",
    "/app/a.env": "ETCD_NAME=a",
  };
  expect(installed(files)).toMatchObject([
    { name: "a", runner: { kind: "compose", files: ["/app/compose.yaml"], service: "kv" } },
  ]);
});

const agentScript = `#!/bin/sh
ip=$(hostname -I | cut -d' ' -f1)
exec muster run ${url} --name "$(hostname)" --data-dir /var/lib/etcd --leave-on-stop \\
  --peer-url "http://$ip:2380" --client-url "http://$ip:2379" -- --snapshot-count 5
`;
const agentUnit = service(
  "Environment=ETCD_INITIAL_CLUSTER=old ETCD_SNAPSHOT_COUNT=9 ETCD_WAL_DIR=/wal",
  "ExecStart=/usr/local/bin/muster-node",
);

test("muster run is a node, on a machine and in a cloud-config", () => {
  const files = {
    "/etc/systemd/system/muster-node.service": agentUnit,
    "/usr/local/bin/muster-node": agentScript,
  };
  const expected = {
    discovery: url,
    hostDataDir: "/var/lib/etcd",
    hostWalDir: "/wal",
    unit: "muster-node.service",
    settings: { "snapshot-count": "5" },
    agentFlags: { "leave-on-stop": "true" },
    faults: [],
  };
  expect(installed(files)).toMatchObject([{ ...expected, name: "n1.example" }]);
  const entries = Object.entries(files).map(([path, content]) => ({ path, content }));
  const file = `#cloud-config\nwrite_files: ${JSON.stringify(entries)}`;
  expect(nodeOf({ file })).toMatchObject({ ...expected, name: "$(hostname)" });
});

test("muster run needs none of its flags, and refuses what it decides", () => {
  const node = (words) => nodeOf({ unit: service(`ExecStart=muster run ${url} ${words}`) });
  expect(node("")).toMatchObject({ discovery: url, hostDataDir: null, faults: [] });
  expect(codesOf(node("-- --initial-cluster a=http://a:1"))).toEqual(["config-ignored-setting"]);
});

test.for([
  ["/opt/bin/etcd --name a", "etcd"],
  ["etcd gateway start", undefined],
  ["etcd grpc-proxy start", undefined],
  ["etcdctl get run", undefined],
  ["muster run URL", "agent"],
  ["node --no-warnings /usr/bin/muster run URL", "agent"],
  ["/usr/bin/node dist/cli/main.js run URL", "agent"],
  ["node dist/cli/main.js serve", undefined],
  ["muster run URL --dry-run", undefined],
  ["grep muster run", undefined],
])("the process %s is %s", ([line, kind]) => expect(runsNode(line.split(" "))).toBe(kind));

test("a process's config file is read under its root", async () => {
  const root = scratchDir();
  mkdirSync(join(root, "conf"));
  writeFileSync(join(root, "conf/node.yml"), "name: a");
  const process = {
    label: "process 7",
    words: ["etcd", "--config-file", "node.yml"],
    variables: {},
    workingDirectory: "/conf",
    mounts: [{ target: "/conf", host: "/srv" }],
    root,
  };
  expect(await readProcessConfig(process)).toMatchObject({
    hostDataDir: "/srv/a.etcd",
    files: [{ path: "/srv/node.yml", kind: "etcd-config-file" }],
    faults: [],
  });
  expect(await readProcessConfig({ ...process, words: ["sleep"] })).toBeNull();
});

test("on disk, a pipe is not opened and a binary is not read whole", async () => {
  const [path, pipe] = ["etcd.service", "pipe"].map((name) => join(scratchDir(), name));
  execFileSync("mkfifo", [pipe]);
  writeFileSync(path, service(`EnvironmentFile=${pipe}`, "ExecStart=etcd"));
  const [{ faults }] = await readInstalledConfigs([path], machine);
  expect(faults).toMatchObject([{ message: `${pipe}: is not a regular file` }]);
  expect(lookUpOnDisk(process.execPath).bytes.length).toBe(512);
});
