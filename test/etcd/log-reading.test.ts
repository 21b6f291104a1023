import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { describe, expect, test } from "vitest";
import { LastWords } from "../../src/etcd/last-words.ts";
import { LineSplitter, lineLimit, linesOf } from "../../src/etcd/log/lines.ts";
import { readLog } from "../../src/etcd/log/log.ts";
import { logSignCodes } from "../../src/etcd/log/report.ts";
import { root } from "../support/muster.ts";
import { errorsIn, explain } from "./log-support.ts";

const zap = (level, msg, fields = {}, time = "10:00:00") =>
  JSON.stringify({ level, ts: `2026-03-04T${time}.000Z`, msg, ...fields });
const fatal = (error) => zap("fatal", "discovery failed", { error });
const capns = (level, message) => `2026-03-04 10:00:00.000000 ${level} | etcdmain: ${message}`;
const journal = (program, message) => `Mar 04 10:00:00 host ${program}[7]: ${message}`;
const systemd = (message, unit = "etcd") => journal("systemd", `${unit}.service: ${message}`);
const logrus = (level, msg) =>
  `time="2026-03-04T10:00:00Z" level=${level} msg=${JSON.stringify(msg)}`;
const agent = (decision, msg) => JSON.stringify({ level: "info", decision, msg });

const begin = [zap("info", "Running: "), zap("info", "starting an etcd server", { name: "a" })];
const ready = zap("info", "ready to serve client requests");
const signal = zap("info", "received signal; shutting down");
const refused = "dial tcp 127.0.0.2:2380: connect: connection refused";
const probe = (error = refused, time = undefined, id = "b2") =>
  zap("warn", "prober detected unhealthy status", { "remote-peer-id": id, error }, time);
const active = zap("info", "peer became active", { "peer-id": "b2" });
const inUse = "listen tcp 127.0.0.1:2380: bind: address already in use";
const exited = systemd("Main process exited, code=exited, status=1/FAILURE");
const codes = async (...lines) => (await errorsIn(lines)).map(({ code }) => code);

test.for([
  [
    "file-access",
    "/data: permission denied",
    fatal("cannot access data directory: open /data: permission denied"),
  ],
  ["file-access", "/a/key.pem", journal("etcd", "open /a/key.pem: permission denied")],
  [
    "file-access",
    "/data/db",
    zap("panic", "failed to open database", { error: "open /data/db: read-only file system" }),
  ],
  [
    "file-access",
    "not 700",
    capns(
      "C",
      'cannot access data directory: directory "/d","drwxr-xr-x" exist without desired file permission "-rwx------".',
    ),
  ],
  [
    "cannot-listen",
    "[::1]:2380, because",
    fatal("listen tcp [::1]:2380: bind: cannot assign requested address"),
  ],
  ["disk-full", "no space", capns("C", "create wal error: no space left on device")],
  [
    "dir-in-use",
    "/d/db",
    zap("info", "db file is flocked by another process, or taking too long", { path: "/d/db" }),
  ],
  ["lost-log", "lost", "panic: 1a state.commit 9 is out of range [5, 6]"],
  [
    "missing-db",
    "older",
    fatal("database file (/d/db index 4) does not match with snapshot (index 9)"),
  ],
  ["db-damaged", "db file", "panic: page 12 already freed"],
  ["wal-damaged", "WAL", zap("fatal", "failed to open WAL", { error: "wal: file not found" })],
  ["v2-content", "v2 keys", zap("error", "illegal v2store content")],
  ["unknown-flag", "--experimental-x", "flag provided but not defined: -experimental-x"],
  ["version-mismatch", "version", fatal("incompatible with current running cluster")],
  [
    "url-unresolved",
    "http://a.invalid:1",
    fatal("failed to resolve http://a.invalid:1 to match --initial-cluster=a=http://b:1 (x)"),
  ],
  [
    "duplicate-url",
    "a=http://x:1",
    fatal("initial cluster a=http://x:1,b=http://x:1 has duplicate url"),
  ],
  [
    "members-differ",
    "http://b:1",
    fatal(
      "error validating peerURLs {}: PeerURLs: no match found for existing member (1a, [http://b:1]), last resolver error (x)",
    ),
  ],
  [
    "too-many-learners",
    "learners",
    logrus("fatal", "join failed: etcdserver: too many learner members in cluster"),
  ],
  [
    "url-not-in-cluster",
    "differs from this node's entry",
    "2026/03/04 10:00:00 etcd: a has different advertised URLs in the cluster and advertised peer URLs list",
  ],
  [
    "unsupported-architecture",
    "architecture",
    [capns("E", "etcd on unsupported platform without ETCD_UNSUPPORTED_ARCH=arm64 set"), exited],
  ],
  [
    "unsupported-architecture",
    "architecture",
    [
      capns("W", "running etcd on unsupported architecture since ETCD_UNSUPPORTED_ARCH is set"),
      zap("error", "Refusing to run etcd on unsupported architecture", { arch: "riscv64" }),
    ],
  ],
  ["quota-exceeded", "quota", zap("warn", "message exceeded backend quota; raising alarm")],
  [
    "address-changed",
    "to https://b:1, but its etcd cluster still lists https://a:1",
    logrus(
      "error",
      "this server is not a member of the etcd cluster. Found [m=https://c:1 n=https://a:1], expect: n=https://b:1",
    ),
  ],
  [
    "not-a-member",
    "n at https://b:1",
    logrus(
      "info",
      "this server is a not a member of the etcd cluster. Found [mn=https://c:1], expect: n=https://b:1",
    ),
  ],
  ["join-failed", "join", "etcd 10:00:00.00 WARN  ==> Cluster not healthy, not adding self"],
  ["peer-unreachable", "times out", probe("dial tcp 127.0.0.2:2380: i/o timeout")],
  [
    "peer-unreachable",
    "at b.invalid: its name",
    probe(
      "dial tcp: lookup b.invalid on 127.0.0.53:53: read udp 127.0.0.1:9->127.0.0.53:53: i/o timeout",
    ),
  ],
  [
    "peer-unreachable",
    "[::2]:2380: there is no route",
    probe("dial tcp [::2]:2380: connect: network is unreachable"),
  ],
  [
    "peer-unreachable",
    "does not answer",
    capns("W", "health check for peer b2 could not connect: <nil>"),
  ],
  ["peer-certificate", "expired", probe("x509: certificate has expired or is not yet valid")],
  ["peer-certificate", "key usage", probe("x509: certificate specifies an incompatible key usage")],
  ["peer-certificate", "refuses this node's", probe("remote error: tls: bad certificate")],
  [
    "connection-rejected",
    "127.0.0.2",
    capns(
      "I",
      'rejected connection from "127.0.0.2:9" (error "tls: \\"127.0.0.2\\" does not match any of DNSNames [\\"b\\"]", ServerName "")',
    ),
  ],
  [
    "unit-failed",
    "/bin/etcd (203/EXEC)",
    [
      systemd("Failed at step EXEC spawning /bin/etcd: No such file", "kv"),
      systemd("Main process exited, code=exited, status=203/EXEC", "kv"),
    ],
  ],
  ["unit-failed", "USER", systemd("Main process exited, code=exited, status=217/USER")],
  [
    "unit-failed",
    "out of memory",
    [
      ready,
      systemd("Main process exited, code=killed, status=9/KILL"),
      systemd("Failed with result 'oom-kill'."),
    ],
  ],
  [
    "unit-failed",
    "timed out",
    [...begin, systemd("start operation timed out. Terminating."), signal],
  ],
  ["fatal", "with: something new", fatal("something new")],
  [
    "fatal",
    "something new: why",
    [zap("panic", "something new", { error: "why" }), "panic: something new"],
  ],
  [
    "fatal",
    "code 1, and its last line was: something new",
    [journal("etcd", "something new"), exited],
  ],
  ["fatal", "something new", logrus("fatal", "something new")],
  ["fatal", "something new", "F0304 10:00:00.000000       7 server.go:1] something new"],
  [
    "entry-point-failed",
    "something new",
    "\u001b[38;5;6metcd \u001b[0m10:00:00.00 \u001b[38;5;1mERROR\u001b[0m ==> something new",
  ],
  ["fatal", "something new", JSON.stringify({ PRIORITY: "2", MESSAGE: "something new" })],
  [
    "fatal",
    "out of memory",
    ["fatal error: runtime: out of memory", "go.etcd.io/bbolt.(*DB).mmap(0x1)"],
  ],
])("%s: %s", async ([code, cause, lines]) => {
  expect(await errorsIn(lines)).toMatchObject([{ code, cause: expect.stringContaining(cause) }]);
});

test.for([
  zap("warn", "slow fdatasync", { took: "3.1s" }),
  capns("W", "sync duration of 3.1s, expected less than 1s"),
])("a slow disk is a warning until it has been quick for a while: %s", async (slow) => {
  const later = zap("info", "compact tree index", {}, "10:11:00");
  const code = "slow-disk";
  expect(await explain([...begin, slow, ready])).toMatchObject([{ code, severity: "warning" }]);
  expect(await explain([ready, slow, later])).toMatchObject([{ code, severity: "info" }]);
  expect(await codes(...begin, fatal(inUse), ...begin, slow)).toEqual(["cannot-listen"]);
});

const forms = {
  text: capns("C", inUse),
  json: fatal(inUse),
  "cut-off json": fatal(inUse).replace(/}$/, ',"stacktrace":"go.etcd'),
  console: `2026-03-04T10:00:00.000Z\tfatal\tetcdmain/etcd.go:1\tdiscovery failed\t{"error": "${inUse}"}`,
  logrus: logrus("fatal", `starting kubernetes: ${inUse}`),
};
const wrappings = {
  syslog: (line) => `Mar  4 10:00:00 host etcd: ${line.replaceAll("\t", "#011")}\n`,
  "docker logs -t": (line) => `2026-03-04T10:00:00.000000000Z ${line}\n`,
  "compose in colour": (line) => `\u001b[36metcd-1  | \u001b[0m${line}\r\n`,
  "a BOM and no newline": (line) => `\uFEFF${line}`,
  "UTF-16": (line) => Buffer.from(`\uFEFF${line}\r\n`, "utf16le"),
  "CRI parts": (line) =>
    [`stderr P ${line.slice(0, 90)}`, "stdout F other", `stderr F ${line.slice(90)}`]
      .map((part) => `2026-03-04T10:00:00.1Z ${part}\n`)
      .join(""),
};

test.for(Object.entries(wrappings))("every logger reads under %s", async ([, wrap]) => {
  for (const line of Object.values(forms)) {
    const log = await readLog(linesOf(Readable.from([Buffer.from(wrap(line))])));
    expect(log.signs).toMatchObject([
      {
        code: "cannot-listen",
        details: { address: "127.0.0.1:2380", reason: "address already in use" },
      },
    ]);
  }
});

describe("what is history", () => {
  const restart = systemd("Scheduled restart job, restart counter is at 4.");
  const member = zap("info", "starting local member", { "local-member-id": "a1" });

  test("a failed start stays current until the next one serves or fails otherwise", async () => {
    const failed = [...begin, member, fatal(inUse), exited, restart];
    expect(await codes(...failed, ...begin)).toEqual(["cannot-listen"]);
    expect(await readLog([...failed, ...begin])).toMatchObject({ memberId: "a1" });
    expect(await codes(...failed, systemd("Start request repeated too quickly."))).toEqual([
      "cannot-listen",
    ]);
    expect(await codes(...failed, ...begin, fatal("other"))).toEqual(["fatal"]);
    expect(await codes(...failed, ...begin, probe())).toEqual(["peer-unreachable"]);
    expect(await codes(...failed, ...begin, ready)).toEqual([]);
    expect(await codes(fatal(inUse), fatal("other"))).toEqual(["fatal"]);
  });

  test("a start that the kubelet gave up on keeps its peers' faults; one that served does not", async () => {
    expect(await codes(...begin, probe(), signal, ...begin)).toEqual(["peer-unreachable"]);
    expect(await codes(...begin, ready, probe(), ...begin)).toEqual([]);
  });

  test("a peer that returns, in spite of the prober's late reports", async () => {
    const rough = [...begin, probe(), active, ready, probe(), probe()];
    expect(await explain(rough)).toMatchObject([
      { severity: "info", cause: expect.stringMatching(/^Earlier/) },
    ]);
    expect(await codes(...rough, probe())).toEqual(["peer-unreachable"]);
    expect(await codes(active, probe(refused, "10:05:00"))).toEqual(["peer-unreachable"]);
    expect(
      await codes(probe(), zap("info", "removed remote peer", { "removed-remote-peer-id": "b2" })),
    ).toEqual([]);
  });

  test("a fault that etcd would repeat, after ten minutes without it", async () => {
    const mismatch = zap("warn", "request cluster ID mismatch", {}, "23:55:00");
    const later = (time) => zap("info", "finished scheduled compaction", {}, time);
    expect(await codes(mismatch, later("00:04:00"))).toEqual(["cluster-id-mismatch"]);
    expect(await codes(mismatch, later("00:06:00"))).toEqual([]);
  });

  test("a clean shutdown is no fault, but hides no peer that was down", async () => {
    const stop = [signal, probe(), logrus("fatal", "context canceled"), exited];
    expect(await codes(...begin, ready, ...stop)).toEqual([]);
    expect(await codes(...begin, ready, probe(), ...stop)).toEqual(["peer-unreachable"]);
  });

  test("k3s at its old address again", async () => {
    const moved = logrus(
      "info",
      "is not a member of the etcd cluster. Found [n=https://a:1], expect: n=b",
    );
    expect(await codes(moved, ready)).toEqual(["address-changed"]);
    expect(await codes(moved, logrus("info", "etcd data store connection OK"))).toEqual([]);
  });

  test("all of it, on a node that is seen to be well, and then without a fix", async () => {
    const [{ severity, message }] = await explain("panic: page 12 already freed", true);
    expect(severity).toBe("info");
    expect(message).not.toContain("remove");
  });
});

test.for([
  zap("warn", "rejected connection on peer endpoint", {
    "remote-addr": "127.0.0.9:1",
    error: "EOF",
  }),
  zap("warn", "rejected connection on peer endpoint", {
    error: "remote error: tls: bad certificate",
  }),
  zap("warn", "failed to lock file", { error: "fileutil: file already locked" }),
  zap("info", "repaired WAL", { error: "unexpected EOF" }),
  zap("warn", "retrying of unary invoker failed", { error: refused }),
  logrus("warning", "metrics: listen tcp :9100: bind: address already in use"),
  journal("kubelet", "F0304 10:00:00.000000 7 server.go:1] no config"),
  systemd("Main process exited, code=exited, status=203/EXEC", "nginx"),
  systemd("Failed with result 'exit-code'.", "etcd-backup"),
])("no error on a node that serves: %s", async (line) => {
  expect(await codes(...begin, ready, line)).toEqual([]);
});

test("one finding for each peer, however its lines name it, and a bounded number", async () => {
  const reach = zap("warn", "failed to reach the peer URL", {
    address: "https://b.invalid:2380/version",
    "remote-member-id": "b2",
    error: "EOF",
  });
  expect(
    await errorsIn([probe("x509: certificate signed by unknown authority"), reach]),
  ).toMatchObject([{ cause: expect.stringMatching(/b\.invalid:2380.*unknown authority/) }]);
  const many = Array.from({ length: 500 }, (_, n) =>
    probe(refused.replace("2380", `${n}`), undefined, `${n}`),
  );
  expect(await errorsIn(many)).toHaveLength(12);
});

test("of several containers, the one that has failed", async () => {
  const lines = [...begin.map((line) => `one  | ${line}`), `one  | ${fatal(inUse)}`];
  lines.unshift("app  | panic: no store");
  const errors = await errorsIn([lines, [...begin, ready].map((line) => `two  | ${line}`)]);
  expect(errors).toMatchObject([{ cause: expect.stringMatching(/^one: etcd cannot listen/) }]);
});

test.for(["want cccc3...d4)", "want cccc3…d4)", "want cccc3>", "want ...d4)"])(
  "%s names no id",
  async (end) => {
    const { signs } = await readLog([`cluster ID mismatch (got a1 ${end}`]);
    expect(signs[0].clusterIds).toEqual(["a1"]);
  },
);

test("no password is shown", async () => {
  const line =
    "invalid value http://me:hun/ter2@a:1 ETCD_ROOT_PASSWORD=hunter2 --user root:hunter2";
  const [{ message }] = await errorsIn(line);
  expect(message).toContain("http://***@a:1");
  expect(message).not.toContain("ter2");
});

describe("the agent", () => {
  const supervise = agent("supervise", "a member of cluster 1a");
  const crash = [agent("start", "the dir belongs"), agent("wait", "etcd ended with exit code 2")];
  const looping = agent("crash-loop", "etcd keeps crashing: etcd ended with exit code 2");
  const failing = agent("promote", "not done yet, and will be tried again: not in sync");

  test.for([
    ["info", "agent-status", "registered: 1 of 3", [agent("wait", "registered: 1 of 3")]],
    ["info", "agent-status", "stand-by", [agent("stand-by", "the cluster has 3 of 3")]],
    ["info", "agent-status", "wait", crash],
    ["info", "agent-status", "supervise", [...crash, ...crash, looping, failing, supervise]],
    ["error", "agent-crash-loop", "exit code 2", [...crash, ...crash, looping, crash[0]]],
    ["error", "agent-no-quorum", "no leader", [supervise, agent("no-quorum", "no leader")]],
    ["error", "agent-unfit", "too old", [agent("stand-by", "this node cannot join: too old")]],
    ["error", "agent-change-failing", "not in sync", [agent("promote", "it runs"), failing]],
    ["error", "agent-old-copy", "old copy", [agent("suspect", "an old copy")]],
    ["error", "agent-refused", "stale", ["muster: wipe it", agent("refuse", "stale"), exited]],
    ["error", "agent-failed", "no etcd", [supervise, journal("muster", "muster: no etcd"), exited]],
  ])("%s %s: %s", async ([severity, code, cause, lines]) => {
    expect(await explain(lines)).toMatchObject([
      { severity, code, cause: expect.stringContaining(cause) },
    ]);
  });

  test("what it has replaced or moved aside is history", async () => {
    expect(await codes(probe(), supervise)).toEqual(["peer-unreachable"]);
    expect(await codes(probe(), agent("replace", "b is dead"), supervise)).toEqual([]);
    expect(await codes("panic: tocommit(4) is out of range", agent("archive", "stale"))).toEqual(
      [],
    );
  });
});

test("etcd's last words are the logged panic, not Go's shorter echo of it", () => {
  const words = new LastWords();
  for (const line of [zap("panic", "no db", { error: "why" }), "panic: no db", "main.main()"])
    words.take(line);
  expect(words.textAfter("exit")).toBe("no db: why");
});

test("a line longer than any string can be is cut, and the next one is read", async () => {
  const chunk = "x".repeat(1 << 20);
  const splitter = new LineSplitter();
  for (let count = 0; count < 3; count++) splitter.push(chunk);
  expect(splitter.end()).toHaveLength(lineLimit);
  const log = await readLog(
    linesOf(Readable.from([...Array(600).fill(chunk), `\n${fatal(inUse)}`])),
  );
  expect(log.signs).toMatchObject([{ code: "cannot-listen" }]);
});

test("the manual lists every code", () => {
  const manual = readFileSync(join(root, "docs/reference/doctor.md"), "utf8");
  for (const code of logSignCodes) expect(manual).toContain(`\`log-${code}\``);
});
