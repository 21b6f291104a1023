import { expect, test } from "vitest";
import { machine } from "./machine.ts";

const url = "http://127.0.0.1:8087/0a1b";
const peers = "a=http://[::1]:2380,b=http://b:2380";
const rejoin = { "initial-cluster": peers, name: "b", discovery: "" };
const unit = (...lines) => `[Service]\n${lines.join("\n")}\n`;
const pod = (body) =>
  `apiVersion: v1\nkind: Pod\nmetadata:\n  name: etcd\nspec:\n  containers:\n  - name: etcd\n    image: etcd:3\n${body}`;
const compose = (body) => `services:\n  kv:\n    image: etcd:3\n${body}`;

test.for([
  [
    "etcd.service",
    unit(`ExecStart=/usr/bin/etcd --name a --discovery ${url} --debug`),
    unit(`ExecStart=/usr/bin/etcd --name b --initial-cluster ${peers} --debug`),
  ],
  [
    "etcd.service",
    unit("ExecStart=/usr/bin/etcd \\", "  --name=a \\", `  --discovery=${url}`, "User=etcd"),
    unit(
      "ExecStart=/usr/bin/etcd \\",
      "  --name=b \\",
      `  --initial-cluster=${peers}`,
      "User=etcd",
    ),
  ],
  [
    "etcd.service",
    unit(
      `Environment="ETCD_DISCOVERY=${url}"`,
      "Environment=A=1 ETCD_NAME=a",
      "ExecStart=/bin/etcd",
    ),
    unit(
      `Environment="ETCD_INITIAL_CLUSTER=${peers}"`,
      "Environment=A=1 ETCD_NAME=b",
      "ExecStart=/bin/etcd",
    ),
  ],
  [
    "etcd.service",
    unit(`Environment="ETCD_DISCOVERY=${url}" "ETCD_NAME=a z" "A=1"`, "ExecStart=/bin/etcd"),
    unit(`Environment="ETCD_INITIAL_CLUSTER=${peers}" "ETCD_NAME=b" "A=1"`, "ExecStart=/bin/etcd"),
  ],
  [
    "etcd.service",
    unit(`ExecStart=/bin/docker run --name a -e ETCD_DISCOVERY=${url} etcd:3 etcd --name a`),
    unit(
      `ExecStart=/bin/docker run --name a -e ETCD_INITIAL_CLUSTER=${peers} etcd:3 etcd --name b`,
    ),
  ],
  [
    "etcd.env",
    `\uFEFF# ETCD_NAME=z\r\nETCD_DISCOVERY="${url}"\r\nETCD_NAME='a'\r\n`,
    `\uFEFF# ETCD_NAME=z\r\nETCD_INITIAL_CLUSTER="${peers}"\r\nETCD_NAME='b'\r\n`,
  ],
  [
    "etcd.env",
    `DAEMON_ARGS="--discovery ${url} --name=a"`,
    `DAEMON_ARGS="--initial-cluster ${peers} --name=b"`,
  ],
  [
    "start.sh",
    `#!/bin/sh\nexport ETCD_DISCOVERY=${url}\nN=a\nexec etcd --name "$N" >log\n`,
    `#!/bin/sh\nexport ETCD_INITIAL_CLUSTER=${peers}\nN=a\nexec etcd --name "b" >log\n`,
  ],
  ["etcd.args", `--name=a\n--discovery=${url}\n`, `--name=b\n--initial-cluster=${peers}\n`],
  [
    "etcd.yaml.parked",
    pod(`    command:\n    - etcd\n    - --discovery=${url}\n    - "--name=a" # ours\n`),
    pod(`    command:\n    - etcd\n    - --initial-cluster=${peers}\n    - "--name=b" # ours\n`),
  ],
  [
    "pod.yaml",
    pod(`    command: [etcd, --name, a, --discovery, "${url}"]\n`),
    pod(`    command: [etcd, --name, b, --initial-cluster, "${peers}"]\n`),
  ],
  [
    "pod.yaml",
    pod(
      `    env:\n    - name: ETCD_DISCOVERY\n      value: ${url}\n    - {name: ETCD_NAME, value: a}\n`,
    ),
    pod(
      `    env:\n    - name: ETCD_INITIAL_CLUSTER\n      value: ${peers}\n    - {name: ETCD_NAME, value: b}\n`,
    ),
  ],
  [
    "pod.yaml",
    pod(
      `    command:\n    - sh\n    - -c\n    - |\n      exec etcd \\\n        --name a \\\n        --discovery ${url}\n`,
    ),
    pod(
      `    command:\n    - sh\n    - -c\n    - |\n      exec etcd \\\n        --name b \\\n        --initial-cluster ${peers}\n`,
    ),
  ],
  [
    "compose.yaml",
    compose(`    command: >\n      etcd --name a\n      --discovery ${url}\n    restart: always\n`),
    compose(
      `    command: >\n      etcd --name b\n      --initial-cluster ${peers}\n    restart: always\n`,
    ),
  ],
  [
    "compose.yaml",
    compose(`    command: 'etcd --discovery=${url} --name=a'\n`),
    compose(`    command: 'etcd --initial-cluster=${peers} --name=b'\n`),
  ],
  [
    "compose.yaml",
    compose(`    environment:\n      ETCD_NAME: a\n      ETCD_DISCOVERY: ${url} # old\n`),
    compose(
      `    environment:\n      ETCD_NAME: b\n      # old\n      ETCD_INITIAL_CLUSTER: ${peers}\n`,
    ),
  ],
  [
    "compose.yaml",
    compose(`    environment: [ETCD_DISCOVERY=${url}, ETCD_NAME=a]\n`),
    compose(`    environment: ["ETCD_INITIAL_CLUSTER=${peers}", ETCD_NAME=b]\n`),
  ],
  [
    "etcd.yml",
    `# Ours\nname: 'a'\ndiscovery: ${url}\n\ndata-dir: /d\n`,
    `# Ours\nname: 'b'\ninitial-cluster: ${peers}\n\ndata-dir: /d\n`,
  ],
  [
    "etcd.json",
    `{\n  "name": "a",\n  "discovery": "${url}"\n}\n`,
    `{\n  "name": "b",\n  "initial-cluster": "${peers}"\n}\n`,
  ],
])(
  "replaces discovery in the form in which it is written: %# %s",
  async ([name, before, after]) => {
    const node = machine({ [name]: before });
    await node.configure(rejoin);
    expect(node.files()).toEqual({ [name]: after });
    expect((await node.configure(rejoin)).edits).toEqual([]);
  },
);

test.for([
  [
    unit("ExecStart=/bin/etcd \\", " --name a \\", " --force-new-cluster"),
    unit("ExecStart=/bin/etcd \\", " --name a"),
  ],
  [
    unit("ExecStart=/bin/etcd \\", "# c", " --force-new-cluster", "User=a"),
    unit("ExecStart=/bin/etcd", "# c", "User=a"),
  ],
  [
    unit("Environment=\\", " ETCD_FORCE_NEW_CLUSTER=1", "ExecStart=/bin/etcd"),
    unit("ExecStart=/bin/etcd"),
  ],
  [
    "#!/bin/sh\n[ -f x ] && export ETCD_FORCE_NEW_CLUSTER=1\nexec etcd\n",
    "#!/bin/sh\n[ -f x ] && :\nexec etcd\n",
  ],
  ['ETCD_OPTS="--force-new-cluster --name a"\n', 'ETCD_OPTS="--name a"\n'],
  ["ETCD_FORCE_NEW_CLUSTER=\nETCD_NAME=a\n", "ETCD_NAME=a\n"],
  [
    compose("    environment:\n    - ETCD_FORCE_NEW_CLUSTER=true\n    command: etcd --name a\n"),
    compose("    command: etcd --name a\n"),
  ],
  ['{"name": "a", "force-new-cluster": true}', '{"name": "a"}'],
])("removes a setting and leaves nothing dangling: %#", async ([before, after]) => {
  const node = machine({ file: before });
  await node.configure({ "force-new-cluster": "" });
  expect(node.files()).toEqual({ file: after });
});

test("gives etcd's config file the sections and types that it wants", async () => {
  const node = machine({ "etcd.yml": "name: a\ninitial-cluster-token:\n" });
  const v3 = { "discovery-token": "0123", "discovery-endpoints": "x:1,y:2" };
  await node.configure({ ...v3, "initial-cluster-token": "no", "peer-auto-tls": "true" });
  await node.configure({ "discovery-endpoints": "z:3,x:1" });
  const rest = 'name: a\ninitial-cluster-token: "no"\npeer-transport-security:\n  auto-tls: true\n';
  expect(node.files()["etcd.yml"]).toBe(
    `${rest}discovery-config:\n  token: "0123"\n  client:\n    endpoints:\n      - z:3\n      - x:1\n`,
  );
  await node.configure({ "discovery-token": "", "discovery-endpoints": "" });
  expect(node.files()["etcd.yml"]).toBe(rest);
});

const hostile = `%H $HOME \${A} $(id) \`id\` "q" 'r' \\b #c; d: é`;
const forSystemd = String.raw`%%H $HOME ${"${A}"} $(id) ${"`id`"} \"q\" 'r' \\b #c; d: é`;
const forShell = forSystemd.replace("%%", "%").replace(/[$`]/g, "\\$&");
const forCompose = JSON.stringify(hostile.replaceAll("$", "$$$$"));

test.for([
  [unit("ExecStart=/bin/etcd --name=@"), `"${forSystemd.replaceAll("$", "$$$$")}"`],
  [unit('Environment="ETCD_NAME=@"', "ExecStart=/bin/etcd"), forSystemd],
  ["ETCD_NAME=@\n", `"${forShell}"`],
  ["#!/bin/sh\nexec etcd --name @\n", `"${forShell}"`],
  [compose("    environment:\n      ETCD_NAME: @\n"), forCompose],
  [pod("    args:\n    - --name\n    - @\n"), forCompose],
  ["name: @\n", JSON.stringify(hostile)],
])("keeps a value as text: %#", async ([form, spelt]) => {
  const node = machine({ file: form.replace("@", "a") });
  await node.configure({ name: hostile });
  expect(node.files()).toEqual({ file: form.replace("@", () => spelt) });
  await node.configure({ name: "b" });
  expect(node.files().file.replaceAll('"', "")).toBe(form.replace("@", "b").replaceAll('"', ""));
});
