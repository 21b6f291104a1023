import { toolOf } from "../../support/etcd.ts";
import { run, until } from "../../support/processes.ts";

export const keyPrefix = "written/";
export const writerLogin = { name: "writer", password: "writer's secret" };
const rootPassword = "root-secret";

/** An agent has the root role by a password, or else by its certificate, which bears its name. */
export const agentLogin = (name) =>
  ["n2", "n4"].includes(name) ? { ETCDCTL_USER: "root", ETCDCTL_PASSWORD: rootPassword } : {};

/** Turns auth on, as soon as the cluster has formed. */
export async function enableUsers({ network, authority, machines, version }) {
  const { ca, cert, key } = authority.operator;
  const flags = [
    "--endpoints",
    machines[0].clientUrl,
    "--cacert",
    ca,
    "--cert",
    cert,
    "--key",
    key,
  ];
  const etcdctl = (words) =>
    until(
      async () => {
        const command = network.hub.command(toolOf(version, "etcdctl"), ...flags, ...words);
        const { code, stderr } = await run(...command, { env: { ETCDCTL_API: "3" } });
        return code === 0 || stderr.includes("already exists");
      },
      `etcdctl ${words.join(" ")}`,
    );
  const byCertificate = machines
    .map(({ name }) => name)
    .filter((name) => !agentLogin(name).ETCDCTL_USER);
  const { name, password } = writerLogin;
  await etcdctl(["role", "add", "root"]);
  await Promise.all([
    etcdctl(["role", "add", name]),
    etcdctl(["user", "add", `${name}:${password}`]),
    etcdctl(["user", "add", `root:${rootPassword}`]),
    ...byCertificate.map((user) => etcdctl(["user", "add", user, "--no-password"])),
  ]);
  await Promise.all([
    etcdctl(["role", "grant-permission", name, "--prefix", "write", keyPrefix]),
    etcdctl(["user", "grant-role", name, name]),
    ...["root", ...byCertificate].map((user) => etcdctl(["user", "grant-role", user, "root"])),
  ]);
  await etcdctl(["auth", "enable"]);
}
