import { expect } from "vitest";
import { makeCertificates } from "../support/certificates.ts";
import { call, newToken, peer, tokenAt } from "../support/client.ts";
import { etcdNode } from "../support/etcd.ts";
import { grpcClient } from "../support/grpc.ts";
import { copyOf, importJson, runImport } from "../support/old-servers.ts";
import { startOriginal } from "../support/original.ts";
import { testWith } from "../support/programs.ts";
import { freePort } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

const hex = (pair) => pair.repeat(16);
const put = (url, value) => call(url, { method: "PUT", form: { value } });

async function startEtcd(version, flags = [], options?) {
  const node = await etcdNode(version, "store", options);
  node.ctlFlags = options?.ctlFlags ?? [];
  node.start("--initial-cluster", `store=${node.peerUrl}`, ...flags);
  await node.ctlEventually("endpoint", "health");
  return node;
}

testWith("etcd-3.4", "etcd-discovery")(
  "the original's tokens, by URL and from its store",
  async () => {
    const [{ origin, backing }, service] = [await startOriginal(), await startService()];
    const [formed, forming, zero] = [
      await newToken(origin, 2),
      await newToken(origin),
      await newToken(origin, 0),
    ];
    await formed.fill(...["b", "a", "late"].map((name) => peer(name, `${formed.url}/`)));
    await forming.fill("a");
    // The original takes a write to a token that it never made.
    const [stray, unknown] = [tokenAt(`${origin}/${hex("aa")}`), `${origin}/${hex("bb")}`];
    await stray.fill("a");
    const plain = tokenAt(`${backing.clientUrl}/v2/keys/any/pa%20th`);
    await put(`${plain.url}/_config/size`, "1");
    await plain.fill("a");

    expect(
      (await importJson(service, [forming.url, plain.url, stray.url, unknown])).tokens,
    ).toMatchObject([
      { outcome: "imported", state: "forming" },
      { outcome: "imported", state: "complete" },
      { code: "not-found" },
      { code: "not-found" },
    ]);
    expect((await call(`${service.origin}/api/v1/tokens/any%2Fpa%20th`)).body.seed).toBe(plain.url);

    const store = ["--from-etcd", `127.0.0.1:${await freePort()},${backing.clientUrl}`];
    expect(await runImport(service, store)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--old-host"),
    });
    const dry = await runImport(service, [...store, "--old-host", origin, "--dry-run"]);
    expect(dry.stdout).toContain("1 to import, 1 already there, 2 skipped.");
    expect(dry.stdout).toContain(`1 to 255, not "0".\n  ${zero.url}`);
    expect(dry.stdout).toContain(`no size, so no node can use it.\n  ${stray.url}`);
    const { counts } = await importJson(service, [...store, "--old-host", origin]);
    expect(counts).toEqual({ imported: 1, present: 1, skipped: 2 });
    expect(await copyOf(service, formed.url).show()).toMatchObject({
      ...{ state: "complete", seed: `${formed.url}/`, overflow: [{ name: "late" }] },
      members: [{ name: "b" }, { name: "a" }],
    });
  },
);

testWith("etcd-3.7")("the store of the 2019 rewrite", async () => {
  const [store, service] = [await startEtcd("3.7"), await startService()];
  const [formed, unused] = [hex("0a"), hex("0b")];
  const seed = `https://old.example/${formed}`;
  // The keys that github.com/etcd-io/discoveryserver writes.
  const made = (name) => [
    [`001/k//${name}/`, ""],
    [`002/k//${name}/_config/`, ""],
    [`003/k//${name}/_config/size`, "2"],
    ["act", "create"],
  ];
  const registered = ["c", "b", "a"]
    .map((name) => peer(name, seed))
    .map(({ id, value }) => [`002/k//${formed}/${id}`, value]);
  const client = grpcClient(new URL(store.clientUrl).host);
  for (const [key, value] of [...made(formed), ...made(unused), ...registered])
    await client.put(`/discovery.etcd.io/registry/${key}`, value);
  const args = ["--from-etcd", store.clientUrl, "--old-host", "https://old.example"];
  expect(await importJson(service, args)).toMatchObject({ code: 0, counts: { imported: 2 } });
  expect(await copyOf(service, seed).show()).toMatchObject({
    ...{ url: `${service.origin}/${formed}`, seed, overflow: [{ name: "a" }] },
    members: [{ name: "c" }, { name: "b" }],
  });
  expect(await tokenAt(`${service.origin}/${unused}`).show()).toMatchObject({
    state: "unused",
    size: 2,
  });
});

testWith("etcd-3.7")("a v3 store of many pages, with keys too large for one", async () => {
  const [store, service] = [await startEtcd("3.7", ["--unsafe-no-fsync"]), await startService()];
  const args = ["--from-etcd", store.clientUrl];
  expect((await runImport(service, args)).stderr).toContain("holds no tokens");
  const client = grpcClient(new URL(store.clientUrl).host);
  const write = (key, value) => client.put(`/_etcd/registry/${key}`, value);
  for (let number = 0; number < 5; number++)
    await write(`big/members/${number}`, "x".repeat(1_000_000));
  await write("big/_config/size", "3");
  await Promise.all(
    Array.from({ length: 200 }, async (_, number) => {
      const { id, value } = peer("a", `t${number}`);
      await write(`t${number}/_config/size`, "1");
      await write(`t${number}/members/${id}`, value);
    }),
  );
  const { counts, tokens } = await importJson(service, args);
  expect(counts).toEqual({ imported: 200, present: 0, skipped: 1 });
  expect(tokens.filter(({ state, code }) => state !== "complete" || code)).toMatchObject([
    { from: "big", detail: expect.stringContaining("do not fit") },
  ]);
});

testWith("etcd-3.7", "openssl")("a store behind client certificates and a password", async () => {
  const { ca, cert, key } = await makeCertificates();
  const tls = ["", "peer-"].flatMap((port) => [
    `--${port}cert-file`,
    cert,
    `--${port}key-file`,
    key,
    `--${port}trusted-ca-file`,
    ca,
  ]);
  const ctlFlags = ["--cacert", ca, "--cert", cert, "--key", key];
  const store = await startEtcd("3.7", [...tls, "--bcrypt-cost", "4"], {
    scheme: "https",
    ctlFlags,
  });
  for (const words of [
    "put /_etcd/registry/team/prod/_config/size 3",
    "user add root:root",
    "user grant-role root root",
    "user add reader:secret",
    "role add registry",
    "role grant-permission registry read /_etcd/registry/ --prefix",
    "user grant-role reader registry",
    "auth enable",
  ])
    await store.ctl(...words.split(" "));
  const service = await startService();
  const args = [
    "--from-etcd",
    new URL(store.clientUrl).host,
    "--cacert",
    ca,
    "--cert",
    cert,
    "--cert-key",
    key,
  ];
  expect(await runImport(service, [...args, "--user", "reader:wrong"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("authentication failed"),
  });
  expect(await importJson(service, [...args, "--user", "reader:secret"])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("warning: cannot read the v3 keys below /discovery.etcd.io"),
    tokens: [{ from: "team/prod", outcome: "imported", state: "unused" }],
  });
});

testWith("etcd-3.4")("an odd token is skipped with its cause, and costs no other", async () => {
  const flags = ["--enable-v2", "--unsafe-no-fsync", "--max-request-bytes", "10000000"];
  const [store, service] = [await startEtcd("3.4", flags), await startService()];
  const client = grpcClient(new URL(store.clientUrl).host);
  const size = { "/_config/size": "1" };
  const huge = "x".repeat(5_000_000);
  const noSize = /has no size/;
  // The keys below each token, and why it is skipped in v2 and in v3.
  const odd = {
    config: [{ "/_config": "3", "/members/a": "a" }, /_config is a plain key/, noSize],
    "only-config": [{ "/_config": "3" }, /_config is a plain key/, noSize],
    "size-dir": [{ "/_config/size/x": "3" }, /size is a directory/, noSize],
    plain: [{ "": "3" }, /it is a plain key/],
    nested: [{ ...size, "/a/b": "c" }, /holds the directory "a"/],
    word: [{ "/_config/size": "three" }, /not "three"/, /not "three"/],
    negative: [{ "/_config/size": "-1" }, /not "-1"/, /not "-1"/],
    "huge-size": [{ "/_config/size": huge }, /5000000 characters/, /5000000 characters/],
    "huge-v2": [{ ...size, "/0a": huge }, /do not fit/],
    "huge-v3": [{ ...size, "/members/0a": huge }, undefined, /do not fit/],
    "tab\t": [size, /control character/, /control character/],
  };
  const writers = {
    v2: (key, value) => put(`${store.clientUrl}/v2/keys/_etcd/registry/${encodeURI(key)}`, value),
    v3: (key, value) => client.put(`/_etcd/registry/${key}`, value),
  };
  const expected = {};
  for (const [index, [protocol, write]] of Object.entries(writers).entries()) {
    for (const name of [`a-${protocol}`, `z-${protocol}`]) {
      await write(`${name}/_config/size`, "3");
      expected[name] = "imported";
    }
    for (const [name, [keys, ...causes]] of Object.entries(odd)) {
      if (!causes[index]) continue;
      for (const [key, value] of Object.entries(keys))
        await write(`${protocol}-${name}${key}`, value);
      expected[`${protocol}-${name}`] = expect.stringMatching(causes[index]);
    }
  }
  const args = ["--from-etcd", store.clientUrl, "--old-host", "https://old.example"];
  const { tokens } = await importJson(service, args);
  const outcomes = tokens.map(({ path, outcome, detail }) => [
    path.split("/").at(-1),
    outcome === "skipped" ? detail : outcome,
  ]);
  expect(Object.fromEntries(outcomes)).toEqual(expected);
});
