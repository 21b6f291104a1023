import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { kubeApiserver } from "../support/applications.ts";
import { adminKey } from "../support/client.ts";
import { composeConfig, imageOf, readManifests } from "../support/container-files.ts";
import { createEngine, newVolume } from "../support/containers.ts";
import { etcdNode } from "../support/etcd.ts";
import { output, until } from "../support/processes.ts";
import { testWith, versionsOr } from "../support/programs.ts";

// The examples' own commands, variables and users, in namespaces.

const test = testWith("etcd-3.7", "docker-compose", "unshare", "nsenter", "ip", "curl");
const timeout = 900_000;
const slowly = { timeout: 180_000, interval: 1000 };
const all = (items, act) => Promise.all(items.map(act));
const statusOf = async (container) =>
  JSON.parse((await container.exec("muster", "status", "--json")).stdout);
const idsIn = ({ members }) => Object.fromEntries(members.map(({ name, id }) => [name, id]));
const becomesHealthy = (container) => container.ok("muster", "status", "--wait", "3m");
const zombiesIn = async (container) =>
  (await container.ok("ps", "-eo", "stat=,comm=")).split("\n").filter((line) => /^Z/.test(line));

/** The reset that status prints, which every other message names too. */
async function adviceAfterLoss(containers) {
  const [first] = containers;
  await expect
    .poll(async () => (await statusOf(first)).problems[0]?.next, slowly)
    .toContain("muster token reset --force");
  await all(containers, ({ process }) => process.logged(/muster token reset --force/));
  const told = [
    await first.exec("muster", "status"),
    await first.exec("muster", "doctor"),
    await first.exec("muster", "recover", "--dry-run"),
  ];
  for (const { code, stdout, stderr } of told) {
    expect(code).toBe(1);
    expect((stdout + stderr).replace(/\s+/g, " ")).toContain("muster token reset --force");
    expect((stdout + stderr).replace(/\s+/g, " ")).not.toContain("muster recover");
  }
  return /\$ (muster token reset .*)/.exec(told[0].stdout)[1];
}

async function composeProject(version) {
  const engine = await createEngine(version);
  const { services } = JSON.parse((await composeConfig(randomBytes(32).toString("hex"))).stdout);
  const volumes = {};
  const up = (name, words?) => {
    const { build, environment, command, hostname = name, ...service } = services[name];
    const image = imageOf(build.target);
    for (const { source } of service.volumes) volumes[source] ??= newVolume();
    const mounts = Object.fromEntries([
      // Without read_only, the image's own /tmp is writable.
      ...(service.read_only ? service.tmpfs : ["/tmp"]).map((path) => [path, "tmpfs"]),
      [image.volume, newVolume()],
      ...service.volumes.map(({ source, target }) => [target, volumes[source]]),
    ]);
    const own = (words ?? command ?? image.command).map((word) => word.replaceAll("$$", "$"));
    return engine.startContainer({
      ...{ hostname, mounts, names: [name, ...(service.networks.default?.aliases ?? [])] },
      user: image.user === "node" ? "1000:1000" : image.user,
      env: { ...image.env, ...environment },
      command: [...image.entrypoint, ...own],
    });
  };
  const once = async (name, words?) => {
    const { process } = await up(name, words);
    expect(await process.exited, process.log).toBe(0);
    return process.stdout;
  };
  return { services, volumes, up, once };
}

test.for(versionsOr("3.7"))(
  "the compose example forms, moves, heals, recovers and starts over, on etcd %s",
  { timeout },
  async (version) => {
    const { services, volumes, up, once } = await composeProject(version);
    const names = ["etcd1", "etcd2", "etcd3"];
    const grace = Number.parseInt(services.etcd1.stop_grace_period, 10);
    const isReady = (container) =>
      until(
        async () => !(await container.exec(...services.etcd1.healthcheck.test.slice(1))).code,
        `${container.hostname} to be ready`,
        180_000,
      );
    const upAll = async () => {
      await once("token");
      return all(names, (name) => up(name));
    };
    const stopAll = async () => expect(await all(nodes, (n) => n.stop(grace))).toEqual([0, 0, 0]);
    const app = (...words) => once("app", ["etcdctl", "--command-timeout=60s", ...words]);

    const service = await up("muster");
    await service.process.logged(/"listening"/);
    let nodes = await upAll();
    const proxy = await up("proxy");
    await all(nodes, isReady);
    await once("cert");
    expect(await app("put", "greeting", "hello")).toBe("OK\n");
    expect((await once("app")).trim().split("\n")).toHaveLength(3);
    expect(await nodes[0].ok("cat", "/proc/1/cmdline")).toMatch(/^muster\0run\0/);

    // What an operator types.
    await becomesHealthy(nodes[0]);
    const before = await statusOf(nodes[0]);
    const muster = (...words) => nodes[0].ok("muster", ...words);
    const { nodes: judged } = JSON.parse(await muster("doctor", "--json"));
    expect(judged.map(({ name, reason }) => `${name} ${reason}`).sort()).toEqual(
      names.map((name) => `${name} live-member`),
    );
    expect(await muster("etcdctl", "get", "greeting")).toBe("greeting\nhello\n");
    expect(await muster("endpoints")).toBe(`${names.map((name) => `https://${name}:2379`)}\n`);
    const { name: saved } = JSON.parse(await muster("snapshot", "save", "--json"));
    expect(await muster("snapshot", "list")).toContain(saved);
    expect(JSON.parse(await muster("snapshot", "verify", "--json")).keys).toBe(1);
    expect(await muster("leave", "--name", "etcd3", "--dry-run")).toContain("Would remove etcd3");
    expect(await muster("drain", "--name", "etcd2")).toContain("etcd2 may be stopped now");

    // One restart, and then all, at new addresses.
    expect(await nodes[1].stop(grace)).toBe(0);
    nodes[1] = await up("etcd2");
    await isReady(nodes[1]);
    await stopAll();
    nodes = await upAll();
    await all(nodes, isReady);
    await becomesHealthy(nodes[0]);
    expect(idsIn(await statusOf(nodes[0]))).toEqual(idsIn(before));
    expect(await app("put", "last", "write")).toBe("OK\n");

    // The data dirs go, and the volumes stay.
    await stopAll();
    await output("rm", ["-r", ...names.map((name) => join(volumes[name], "data"))]);
    nodes = await upAll();
    await all(nodes, ({ process }) => process.logged(/"no-quorum".*muster recover/));
    const key = (await service.ok("cat", "/data/admin.key")).trim();
    await muster("recover", "--key", key, "--yes");
    await becomesHealthy(nodes[0]);
    expect(await app("get", "last")).toBe("last\nwrite\n");
    for (const node of nodes) {
      expect(node.process.log).not.toContain("token reset");
      expect(await zombiesIn(node)).toEqual([]);
    }

    // The volumes go, and the service stays.
    await stopAll();
    for (const name of names) delete volumes[name];
    nodes = await upAll();
    await nodes[0].ok("env", `KEY=${key}`, "sh", "-c", await adviceAfterLoss(nodes));
    await all(nodes, isReady);
    await becomesHealthy(nodes[0]);
    expect(await app("get", "greeting")).toBe("");
    expect(await all([proxy, service], (each) => each.stop(10))).toEqual([0, 0]);
  },
);

/** The example's pods in a namespace, as the controller and the kubelet would start them. */
async function statefulSet(version, namespace) {
  const engine = await createEngine(version);
  const domain = `${namespace}.svc.cluster.local`;
  const service = await engine.startContainer({
    ...{ hostname: "muster", names: ["discovery.example.com"], user: "1000:1000" },
    env: { ...imageOf().env, DISC_ADMIN_KEY: adminKey },
    mounts: { "/data": newVolume(), "/tmp": "tmpfs" },
    command: ["muster", "serve"],
  });
  await service.process.logged(/"listening"/);
  const made = await service.ok("muster", "token", "new", "discovery.example.com:8087", "--json");
  const { url, secret } = JSON.parse(made);
  const manifests = readManifests();
  const { metadata, spec } = manifests.find(({ kind }) => kind === "StatefulSet");
  const { containers, securityContext, terminationGracePeriodSeconds } = spec.template.spec;
  const [{ command, env, envFrom, volumeMounts, ports, ...probes }] = containers;
  const { stringData } = manifests.find(
    (each) => each.kind === "Secret" && each.metadata.name === envFrom[0].secretRef.name,
  );
  const values = { MUSTER_URL: url, MUSTER_SECRET: secret };
  const { runAsUser, runAsGroup, fsGroup } = securityContext;
  const claims = {};

  function startPod(number) {
    const name = `${metadata.name}-${number}`;
    const fields = { "metadata.name": name, "metadata.namespace": namespace };
    const variables = Object.fromEntries([
      ...Object.keys(stringData).map((key) => [key, values[key]]),
      ...env.map((each) => [each.name, fields[each.valueFrom.fieldRef.fieldPath]]),
    ]);
    claims[number] ??= newVolume({ uid: 0, gid: fsGroup, mode: 0o2775, isDisk: true });
    const isClaim = (mount) => mount.name === spec.volumeClaimTemplates[0].metadata.name;
    return engine.startContainer({
      hostname: name,
      names: [`${name}.${spec.serviceName}.${domain}`],
      resolver: `search ${domain} svc.cluster.local cluster.local\noptions ndots:5`,
      user: `${runAsUser}:${runAsGroup}`,
      env: { ...imageOf("node").env, ...variables },
      mounts: Object.fromEntries(
        volumeMounts.map((mount) => [mount.mountPath, isClaim(mount) ? claims[number] : "tmpfs"]),
      ),
      command: command.map((word) => word.replace(/\$\((\w+)\)/g, (_, key) => variables[key])),
    });
  }

  async function passes(pod, probe) {
    const { path, port } = probes[probe].httpGet;
    const { containerPort } = ports.find(({ name }) => name === port);
    const target = `http://${pod.address}:${containerPort}${path}`;
    return !(await engine.outside("curl", "-fsS", "-m", probes[probe].timeoutSeconds, target)).code;
  }
  const isReady = (pod) =>
    until(() => passes(pod, "readinessProbe"), `${pod.hostname} to be ready`, 180_000);
  const stop = async (pod) => expect(await pod.stop(terminationGracePeriodSeconds)).toBe(0);
  return {
    ...engine,
    replicas: spec.replicas,
    url,
    domain,
    claims,
    startPod,
    passes,
    isReady,
    stop,
  };
}

test.for(versionsOr("3.4", "3.7"))(
  "the StatefulSet's pods form, roll, heal, scale and start over, on etcd %s",
  { timeout },
  async (version) => {
    const set = await statefulSet(version, "shop");
    const { claims, startPod, passes, isReady, stop } = set;
    const numbers = [...Array(set.replicas).keys()];
    let pods = await all(numbers, startPod);
    await all(pods, isReady);
    const muster = (...words) => pods[0].ok("muster", ...words);
    await muster("etcdctl", "put", "greeting", "hello");
    await becomesHealthy(pods[0]);
    const before = idsIn(await statusOf(pods[0]));
    expect(await muster("doctor")).toContain("Cause: None. etcd-0 is healthy");

    set.zone[`etcd.${set.domain}`] = pods[1].address;
    for (const name of ["etcd", "etcd.shop", "etcd.shop.svc", `etcd.${set.domain}`])
      expect(await muster("etcdctl", `--endpoints=https://${name}:2379`, "get", "greeting")).toBe(
        "greeting\nhello\n",
      );

    // A rollout, on a driver that applies fsGroup to every file at each start.
    for (const number of numbers.toReversed()) {
      await stop(pods[number]);
      await output("chmod", ["-R", "g+rwX", claims[number]]);
      pods[number] = await startPod(number);
      await isReady(pods[number]);
      await pods[number].ok("muster", "etcdctl", "put", "rolled", pods[number].hostname);
    }
    await becomesHealthy(pods[0]);
    expect(idsIn(await statusOf(pods[0]))).toEqual(before);
    expect(readdirSync(claims[0]).sort()).toEqual(["data", "lost+found", "muster-data-snapshots"]);

    // A machine dies, and its claim is deleted.
    await pods[2].process.kill();
    delete claims[2];
    pods[2] = await startPod(2);
    await until(() => passes(pods[2], "livenessProbe"));
    expect(await passes(pods[2], "readinessProbe")).toBe(false);
    await isReady(pods[2]);
    await becomesHealthy(pods[0]);
    expect(idsIn(await statusOf(pods[0]))["etcd-2"]).not.toBe(before["etcd-2"]);
    expect(await pods[2].ok("muster", "etcdctl", "get", "greeting")).toBe("greeting\nhello\n");

    // A further pod stands by until the token is resized, and comes back on its old claim.
    const resize = (size) => muster("token", "resize", set.url, size, "--key", adminKey);
    let extra = await startPod(3);
    await extra.process.logged(/"stand-by"/);
    expect(await passes(extra, "livenessProbe")).toBe(true);
    expect(await passes(extra, "readinessProbe")).toBe(false);
    await resize(4);
    await isReady(extra);
    await resize(3);
    await muster("leave", "--name", "etcd-3");
    await extra.process.kill();
    await becomesHealthy(pods[0]);
    await muster("leave", "--name", "etcd-3", "--undo");
    await resize(4);
    extra = await startPod(3);
    await isReady(extra);

    // Every claim is deleted.
    await all([...pods, extra], stop);
    for (const number of [...numbers, 3]) delete claims[number];
    pods = await all([...numbers, 3], startPod);
    await pods[0].ok("env", `KEY=${adminKey}`, "sh", "-c", await adviceAfterLoss(pods));
    await all(pods, isReady);
    expect(await muster("etcdctl", "get", "greeting")).toBe("");
  },
);

test("a real kube-apiserver takes the example, strictly and at the restricted level", {
  timeout,
}, async () => {
  const [etcd, server] = [await etcdNode("3.7", "n1"), await kubeApiserver()];
  etcd.start();
  await server.start(`--etcd-servers=${etcd.clientUrl}`);
  const create = (object) => {
    const group = object.apiVersion === "v1" ? "/api/v1" : `/apis/${object.apiVersion}`;
    const path = `${group}/namespaces/shop/${object.kind.toLowerCase()}s`;
    return server.ask(`${path}?fieldValidation=Strict`, object);
  };
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await server.ask("/api/v1/namespaces", { metadata: { name: "shop", labels } });
  await create({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default" } });
  const manifests = readManifests();
  for (const object of manifests) expect(await create(object)).toMatchObject({ isOk: true });

  // No controller runs, so the claim and the pod are made here.
  const { template, volumeClaimTemplates } = manifests.at(-1).spec;
  const [claim] = volumeClaimTemplates;
  expect(await create({ apiVersion: "v1", kind: "PersistentVolumeClaim", ...claim })).toMatchObject(
    { isOk: true },
  );
  const { name } = claim.metadata;
  const volumes = [...template.spec.volumes, { name, persistentVolumeClaim: { claimName: name } }];
  const createPod = (changes = {}) =>
    create({
      ...{ apiVersion: "v1", kind: "Pod", metadata: { generateName: "etcd-" } },
      spec: { ...template.spec, volumes, ...changes },
    });
  expect(await createPod()).toMatchObject({ isOk: true });
  expect((await createPod({ securityContext: {} })).text).toContain("violates PodSecurity");
  expect((await createPod({ enableServiceLink: false })).text).toContain("unknown field");
});
