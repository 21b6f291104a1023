import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { root } from "./muster.ts";
import { run } from "./processes.ts";
import { pathOf } from "./programs.ts";

/** The Dockerfile's stages, in order, with what each says of a container. */
export function readStages() {
  const text = readFileSync(join(root, "Dockerfile"), "utf8");
  return text
    .split(/^FROM /m)
    .slice(1)
    .map((stage) => {
      const last = (word) => [...stage.matchAll(new RegExp(`^${word} (.*)`, "gm"))].at(-1)?.[1];
      return {
        name: /^.* AS (\S+)/.exec(stage)?.[1],
        env: Object.fromEntries((last("ENV")?.split(" ") ?? []).map((pair) => pair.split("="))),
        user: last("USER"),
        volume: last("VOLUME"),
        entrypoint: JSON.parse(last("ENTRYPOINT") ?? "[]"),
        command: JSON.parse(last("CMD") ?? "[]"),
      };
    });
}

/** The stage that a build of this target ends with. */
export const imageOf = (target?) => readStages().findLast(({ name }) => name === (target ?? name));

/** `docker compose config` on the example. It asks no engine. */
export const composeConfig = (secret) =>
  run(
    pathOf("docker-compose"),
    ["--profile=*", "--env-file=/dev/null", "config", "--format=json"],
    { cwd: join(root, "examples/compose"), env: { MUSTER_SECRET: secret } },
  );

/** The objects of the Kubernetes example. */
export const readManifests = () =>
  ["secret.yaml", "etcd.yaml"].flatMap((name) =>
    parseAllDocuments(readFileSync(join(root, "examples/kubernetes", name), "utf8")).map(
      (document) => document.toJS(),
    ),
  );
