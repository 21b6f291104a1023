import { expect, test } from "vitest";
import { codesOf, nodeOf, service } from "./files.ts";

test.for([
  ["a plain script", "#!/bin/sh\nDIR=/srv\nexec /opt/etcd --name a --data-dir $DIR >log 2>&1"],
  ["a pasted command", "$ sudo etcd --name a \\\n  --data-dir /srv"],
  ["exported variables", "export ETCD_NAME=a\nset -a\nETCD_DATA_DIR=/srv\nnohup etcd &"],
  ["a function", "#!/bin/bash\netcd() {\n  local d=/srv\n  /opt/etcd --name a --data-dir $d\n}"],
  ["a restart loop", "while true; do etcd --name a --data-dir /srv; done"],
  ["a case", "#!/bin/sh\ncase $1 in\netcd) etcd --name a --data-dir /srv;;\nstop) kill 1;;\nesac"],
  ["flags in a variable", '#!/bin/sh\nA="--name a"\nB=$A\netcd $B --data-dir /srv'],
  ["a file of flags", "# the store\n--name=a\n--data-dir /srv # here\n"],
  [
    "a here-document that writes a unit",
    "N=a\ncat <<EOF | sudo tee /etc/systemd/system/etcd.service\n[Service]\nEnvironment=D=/srv\nExecStart=etcd \\\\\n --name $N --data-dir \\${D}\nEOF\nsystemctl start etcd",
  ],
  [
    "a here-document that writes variables",
    "#!/bin/sh\ncat > /etc/default/etcd <<'EOF'\nETCD_NAME=a\nEOF\ncat <<EOF >>/etc/default/etcd\nETCD_DATA_DIR=/srv\nEOF",
  ],
  [
    "a here-document of help",
    "#!/bin/sh\ncat <<EOF\netcd --name b\nEOF\netcd --name a --data-dir /srv",
  ],
])("reads %s", ([, file]) => {
  expect(nodeOf({ file })).toMatchObject({ name: "a", hostDataDir: "/srv", faults: [] });
});

test.for([
  ["for i in 1 2 3; do etcd --name n$i --listen-peer-urls $i & done", /in a loop/],
  ["#!/bin/sh\nif [ -d /a ]; then etcd --name a; else etcd --name b; fi", /chooses between/],
  ["#!/bin/sh\netcd --listen-peer-urls http://{{ ip }}:2380", /is a template/],
  ["ETCD_NAME=a\n{% if tls %}\nETCD_CERT_FILE=/a\n{% endif %}", /is a template/],
  ["#!/bin/sh\nssh a <<EOF\netcd --name a\nEOF", /no etcd command/],
  [
    "cat > etcd.service <<EOF\n[Service]\nExecStart=etcd --name @N@\nEOF\nsed -i s/@N@/a/ etcd.service",
    /no etcd command/,
  ],
])("%j gets one sentence", ([file, reason]) => {
  const node = nodeOf({ file });
  expect(node.settings).toEqual({});
  expect(node.faults).toMatchObject([
    { code: "config-not-followed", message: expect.stringMatching(reason) },
  ]);
});

test.for([
  "D=/a\nif big; then D=/b; fi\netcd --data-dir $D",
  'D=/a\n[ -d /b ] && D=/b\netcd --data-dir "$D"',
  "etcd --data-dir ${D:-/b}",
  'etcd --data-dir /b "$@"',
])("%j settles no path", (file) => {
  expect(nodeOf({ file })).toMatchObject({ dataDir: "/b", hostDataDir: null, faults: [] });
});

test("a given script is the one that a given unit runs", () => {
  const node = nodeOf({
    "/x/kv.service": service("Environment=N=a", "ExecStart=/opt/start.sh /srv"),
    "/x/start.sh": "#!/bin/sh\nexec etcd --name $N --data-dir $1",
  });
  expect(node).toMatchObject({
    name: "a",
    hostDataDir: "/srv",
    unit: "kv.service",
    runner: { kind: "script", path: "/x/start.sh" },
    files: [{ kind: "systemd-unit" }, { kind: "script" }],
  });
  expect(codesOf(node)).toEqual([]);
});

test("a sourced file's variables reach etcd only if they are exported", () => {
  const settingsOf = (first) =>
    nodeOf({
      run: `#!/bin/sh\n${first}\n. /etc/vars\netcd --name $N`,
      vars: "N=a\nETCD_WAL_DIR=/w\nexport ETCD_DATA_DIR=/d",
    }).settings;
  expect(settingsOf("")).toEqual({ name: "a", "data-dir": "/d" });
  expect(settingsOf("set -a")).toEqual({ name: "a", "data-dir": "/d", "wal-dir": "/w" });
});
