import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { launchPostgres } from "./postgres-server.ts";

const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "etcd-muster");

function run(command, args, cwd?) {
  return execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe", timeout: 900_000 });
}

function onPath(command) {
  const folders = [...process.env.PATH.split(delimiter), "/usr/sbin"];
  return folders.map((folder) => join(folder, command)).find(existsSync);
}

/** A folder of the cache, filled under another name so that an interrupted fetch leaves nothing. */
function cached(name, fill) {
  const folder = join(cache, name);
  if (existsSync(folder)) return folder;
  const scratch = `${folder}.${process.pid}`;
  mkdirSync(cache, { recursive: true });
  try {
    fill(scratch);
    renameSync(scratch, folder);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  return folder;
}

function fromGo(minor) {
  const module = join(import.meta.dirname, `../programs/etcd-${minor}`);
  const version = /etcd\/server\/v3 v(\S+)/.exec(readFileSync(join(module, "go.mod"), "utf8"))[1];
  const folder = cached(`etcd-${version}`, (out) => {
    run("go", ["build", "-o", `${out}/`, "tool"], module);
    renameSync(join(out, "server"), join(out, "etcd"));
  });
  return join(folder, "etcd");
}

function fromConda(name, version, path) {
  const folder = cached(`conda-${name}-${version}`, (out) =>
    run("micromamba", ["create", "-y", "-p", out, "-c", "conda-forge", `${name}=${version}`]),
  );
  return join(folder, path);
}

function fromDebian(command, packages) {
  const folder = cached(`debian-${packages[0]}`, (out) => {
    mkdirSync(out);
    run("apt-get", ["download", ...packages], out);
    for (const archive of readdirSync(out)) run("dpkg-deb", ["-x", archive, "."], out);
  });
  return join(folder, "usr/bin", command);
}

/** The system's Python, which every user can run. */
export const python = "/usr/bin/python3";

function fromPypi(name, version, extras = "", ...others) {
  return cached(`pypi-${name}-${version}`, (out) =>
    run(python, [
      "-m",
      "pip",
      "install",
      "--target",
      out,
      `${name}[${extras}]==${version}`,
      ...others,
    ]),
  );
}

const ofMinor = (path, minor) =>
  run(path, ["--version"]).includes(`Version: ${minor}.`) ? path : undefined;
const apt = (name) => `apt-get install ${name}`;

/** For each program: how a person gets it, then the ways to find or fetch it. */
const sources = {
  "etcd-3.2": ["install micromamba", () => fromConda("etcd", "3.2.21", "bin/etcd")],
  "etcd-3.4": [
    `${apt("etcd-server etcd-client")} on Debian 12, or install micromamba`,
    () => onPath("etcdctl") && ofMinor(onPath("etcd"), "3.4"),
    () => ofMinor(fromDebian("etcd", ["etcd-server", "etcd-client"]), "3.4"),
    () => fromConda("etcd", "3.4.16", "bin/etcd"),
  ],
  "etcd-3.5": ["install Go 1.26 or later", () => fromGo("3.5")],
  "etcd-3.5.16": ["install Go 1.26 or later", () => fromGo("3.5.16")],
  "etcd-3.6": ["install Go 1.26 or later", () => fromGo("3.6")],
  "etcd-3.7": ["install Go 1.26 or later", () => fromGo("3.7")],
  "etcd-discovery": [
    apt("etcd-discovery"),
    () => onPath("discovery.etcd.io"),
    () => fromDebian("discovery.etcd.io", ["etcd-discovery"]),
  ],
  prometheus: [apt("prometheus"), () => onPath("prometheus")],
  promtool: [apt("prometheus"), () => onPath("promtool")],
  nginx: [apt("nginx-light"), () => onPath("nginx")],
  curl: [apt("curl"), () => onPath("curl")],
  git: [apt("git"), () => onPath("git")],
  openssl: [apt("openssl"), () => onPath("openssl")],
  shellcheck: [apt("shellcheck"), () => onPath("shellcheck")],
  zsh: [apt("zsh"), () => onPath("zsh")],
  chromium: [
    apt("chromium"),
    () => onPath("chromium") ?? onPath("chromium-browser") ?? onPath("google-chrome"),
  ],
  postgres: [
    apt("postgresql"),
    () =>
      readdirSync("/usr/lib/postgresql")
        .map((version) => `/usr/lib/postgresql/${version}/bin/postgres`)
        .findLast(existsSync),
    () => onPath("postgres"),
  ],
  pgbouncer: [apt("pgbouncer"), () => onPath("pgbouncer")],
  tofu: ["install micromamba", () => fromConda("opentofu", "1.11.5", "bin/tofu")],
  "tofu-providers": [
    "install micromamba",
    () => fromConda("terraform-provider-http", "3.6.0", "plugins/registry.terraform.io"),
  ],
  minio: [
    "install micromamba",
    () => fromConda("minio-server", "2025.01.20.14.49.07", "bin/minio"),
  ],
  "docker-compose": [
    "install micromamba",
    () => fromConda("docker-compose", "5.5.1", "bin/docker-compose"),
  ],
  wrk: [apt("wrk"), () => onPath("wrk")],
  prlimit: [apt("util-linux"), () => onPath("prlimit")],
  unshare: [apt("util-linux"), () => onPath("unshare")],
  nsenter: [apt("util-linux"), () => onPath("nsenter")],
  ip: [apt("iproute2"), () => onPath("ip")],
  nft: [apt("nftables"), () => onPath("nft")],
};

/** These are large, and only the long tests need them, so each is fetched by the test that runs it. */
const applications = {
  ansible: [apt("python3-pip"), () => fromPypi("ansible-core", "2.19.15")],
  "kube-apiserver": [
    "install micromamba",
    () => fromConda("kubernetes-server", "1.34.3", "bin/kube-apiserver"),
  ],
  haproxy: [
    apt("haproxy"),
    () => onPath("haproxy"),
    () =>
      fromDebian("../sbin/haproxy", [
        "haproxy",
        "liblua5.3-0",
        "libopentracing-c-wrapper0",
        "libopentracing1",
      ]),
  ],
  patroni: [
    apt("python3-pip"),
    () => fromPypi("patroni", "4.1.6", "etcd3,psycopg2-binary", "idna"),
  ],
};

/** The path of an application, which is fetched if need be. */
export function fetchApplication(name) {
  const [hint, ...ways] = applications[name];
  const path = find(ways);
  if (!path) throw new Error(`${name} is missing. To get it: ${hint}`);
  return path;
}

function find(ways) {
  for (const way of ways) {
    try {
      const path = way();
      if (path) return path;
    } catch (error) {
      if (error.stderr) console.warn(String(error.stderr).trim().split("\n").at(-1));
    }
  }
}

export default async function setup(project) {
  const programs = {};
  for (const [name, [hint, ...ways]] of Object.entries(sources)) {
    programs[name] = { path: find(ways), hint };
    if (!programs[name].path)
      console.warn(`Tests that need ${name} cannot run. To get it: ${hint}`);
  }
  project.provide("programs", programs);
  const shared =
    programs.postgres.path &&
    (await launchPostgres(programs.postgres.path, ["-c", "max_connections=300"]));
  project.provide("postgresUrl", shared?.url);
  return () => shared?.remove();
}
