import { chmodSync, lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { machine } from "./machine.ts";

const url = "http://127.0.0.1:8087/0a1b";
const vendor = "usr/lib/systemd/system/etcd.service";
const dropIn = "etc/systemd/system/etcd.service.d/zz-muster-configure.conf";
const debian =
  "[Service]\nEnvironment=ETCD_NAME=%H\nEnvironmentFile=-ROOT/etc/default/%p\nExecStart=/usr/bin/etcd $DAEMON_ARGS\n";
const rhel = String.raw`ExecStart=/bin/bash -c "GOMAXPROCS=$(nproc) /usr/bin/etcd --name=\"${"${ETCD_NAME}"}\""`;

test.for([
  ["comment-only", { "etc/default/etcd": '# ETCD_NAME="a"' }, '# ETCD_NAME="a"\n'],
  ["missing", {}, ""],
])("writes into Debian's %s environment file", async ([, files, kept]) => {
  const node = machine({ [vendor]: debian, ...files });
  await node.configure({ name: "b", discovery: url });
  expect(node.files()).toEqual({
    [vendor]: debian,
    "etc/default/etcd": `${kept}ETCD_NAME=b\nETCD_DISCOVERY=${url}\n`,
  });
});

test("empties a variable of a vendor's unit, which it cannot remove", async () => {
  const node = machine({ [vendor]: debian, "etc/default/etcd": "ETCD_NAME=a\n" });
  await node.configure({ name: "" });
  expect(node.files()).toEqual({ [vendor]: debian, "etc/default/etcd": "ETCD_NAME=\n" });
  expect((await node.configure({ name: "" })).unchanged).toEqual(["name"]);
});

test("edits the variable that RHEL's unit passes as a flag", async () => {
  const unit = `[Service]\nEnvironmentFile=-ROOT/etcd.conf\n${rhel}\n`;
  const node = machine({ [vendor]: unit, "etcd.conf": 'ETCD_NAME="a"\n' });
  await node.configure({ name: "b", discovery: url });
  expect(node.files()).toEqual({
    [vendor]: unit,
    "etcd.conf": `ETCD_NAME="b"\nETCD_DISCOVERY="${url}"\n`,
  });
});

test("changes a vendor's flags in a drop-in, and finds that again", async () => {
  const unit = `[Service]\nExecStart=/usr/bin/etcd --name a --discovery ${url}\n`;
  const node = machine({ [vendor]: unit });
  await node.configure({ "data-dir": "/d", discovery: "" });
  await node.configure({ name: "b" });
  expect(node.files()).toEqual({
    [vendor]: unit,
    [dropIn]:
      "[Service]\nEnvironment=ETCD_DATA_DIR=/d\n# Copied from etcd.service, to change its flags.\nExecStart=\nExecStart=/usr/bin/etcd --name b\n",
  });
});

test("leaves a template as it is for its other instances", async () => {
  const files = { "etcd@.service": "[Service]\nExecStart=/bin/etcd --name %i\n" };
  const node = machine(files);
  await node.configure({ name: "a", discovery: url }, { unit: "etcd@a" });
  expect(node.files()).toEqual({
    ...files,
    "etcd@a.service.d/zz-muster-configure.conf": `[Service]\nEnvironment=ETCD_DISCOVERY=${url}\n`,
  });
});

const layered = {
  "etcd.service":
    "[Service]\nEnvironment=ETCD_NAME=a\nEnvironmentFile=ROOT/env\nExecStart=/bin/etcd --data-dir /d\n",
  env: "ETCD_NAME=b\nETCD_DATA_DIR=\n",
};

test("sets only the layer in force, and unsets all of them", async () => {
  const node = machine(layered);
  const config = ["etcd.service", "env"];
  await node.configure({ name: "c" }, { config });
  expect(node.files()).toEqual({ ...layered, env: "ETCD_NAME=c\nETCD_DATA_DIR=\n" });
  await node.configure({ name: "", "data-dir": "" }, { config });
  expect(node.files()).toEqual({
    "etcd.service": "[Service]\nEnvironmentFile=ROOT/env\nExecStart=/bin/etcd\n",
    env: "",
  });
});

test("fills an empty variable rather than add its flag", async () => {
  const unit = `[Service]\nEnvironmentFile=ROOT/env\nExecStart=/bin/etcd --initial-cluster-token t\n`;
  const node = machine({ "etcd.service": unit, env: "ETCD_DISCOVERY=\n" });
  await node.configure({ discovery: url });
  expect(node.files()).toEqual({ "etcd.service": unit, env: `ETCD_DISCOVERY=${url}\n` });
});

test("follows a wrapper script to etcd's config file", async () => {
  const files = {
    "etcd.service": "[Service]\nEnvironment=ETCD_NAME=ignored\nExecStart=ROOT/start-etcd.sh\n",
    "start-etcd.sh": "#!/bin/sh\nexec etcd --config-file ROOT/etcd.yml\n",
    "etcd.yml": "name: a\n",
  };
  const node = machine(files);
  await node.configure({ name: "b", "snapshot-count": "5" });
  expect(node.files()).toEqual({ ...files, "etcd.yml": "name: b\nsnapshot-count: 5\n" });
});

const service = (name, more = "") =>
  `  ${name}:\n    image: etcd:3\n    environment:\n      <<: *all\n      ETCD_NAME: node-${name}\n${more}`;
const common = `x-all: &all\n  ETCD_DISCOVERY: ${url}\nservices:\n`;
const shared = { "compose.yaml": common + service("a") + service("b") };

test.for(["b", "node-b"])("edits only the service that --node %s picks", async (name) => {
  const node = machine(shared);
  await node.configure({ "data-dir": "/d" }, { node: name });
  expect(node.files()).toEqual({
    "compose.yaml": common + service("a") + service("b", "      ETCD_DATA_DIR: /d\n"),
  });
});

const agent = { "muster.service": `[Service]\nExecStart=/usr/bin/muster run ${url} --name a\n` };

test("sets the URL of muster run", async () => {
  const node = machine(agent);
  await node.configure({ discovery: `${url}2c` });
  expect(node.files()).toEqual({
    "muster.service": `[Service]\nExecStart=/usr/bin/muster run ${url}2c --name a\n`,
  });
});

test.for([
  [
    shared,
    { name: "z", discovery: "" },
    { node: "a" },
    /also change b: remove discovery by hand in \S+compose.yaml$/,
  ],
  [shared, { name: "z" }, {}, /--node: a, b$/],
  [shared, { name: "z" }, { node: "c" }, /--node: a, b$/],
  [agent, { name: "z" }, {}, /muster run .* set name to z by hand in \S+muster.service$/],
  [
    { user: "#cloud-config\ncoreos:\n  etcd2:\n    name: a\n" },
    { name: "z" },
    {},
    /only sets up a new machine/,
  ],
  [
    { s: '#!/bin/bash\nA=(--name a --debug)\nexec etcd "${A[@]}"\n' },
    { name: "" },
    {},
    /only a run would tell/,
  ],
  [
    { s: "#!/bin/sh\ndocker run --env-file ROOT/env etcd:3\n", env: "ETCD_NAME=a\n" },
    { name: "a z" },
    {},
    /needs quotes/,
  ],
  [{ "etcd.yml": "name: a\nname: b\n" }, { name: "z" }, {}, /is set twice/],
  [{ "etcd.yml": "name: a\n" }, { name: "z" }, { config: ["absent"] }, /absent/],
  [
    { "etcd.yml": "name: &n a\ndata-dir: *n\n" },
    { name: "z" },
    {},
    /this setting alone: set name to z/,
  ],
])("refuses, and writes nothing: %#", async ([files, settings, options, message]) => {
  const node = machine(files);
  await expect(node.configure(settings, options)).rejects.toThrow(message);
  expect(node.files()).toEqual(files);
});

test("refuses a file whose bytes it would not keep", async () => {
  const node = machine({ env: "" });
  writeFileSync(join(node.root, "env"), "# caf\xe9\nETCD_NAME=a\n", "latin1");
  await expect(node.configure({ name: "b" })).rejects.toThrow(/not UTF-8/);
});

test("keeps a symlink, the mode and each old file", async () => {
  const node = machine({ "real/env": "ETCD_NAME=a\n" });
  const [real, link] = [join(node.root, "real/env"), join(node.root, "link")];
  symlinkSync(real, link);
  chmodSync(real, 0o640);
  const first = await node.configure({ name: "b" }, { config: ["link"] });
  const second = await node.configure({ name: "c" }, { config: ["link"] });
  const paths = [first.edits[0].backup, second.edits[0].backup, real];
  expect(paths[0]).toMatch(/\/real\/\.env\.muster-\d{8}T\d{6}\.\d{3}Z$/);
  expect(paths.map((path) => [readFileSync(path, "utf8"), statSync(path).mode & 0o777])).toEqual(
    ["a", "b", "c"].map((name) => [`ETCD_NAME=${name}\n`, 0o640]),
  );
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
});
