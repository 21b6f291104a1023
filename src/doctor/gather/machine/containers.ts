import { join } from "node:path";
import { at, textOf } from "../../../node-config/formats/yaml.ts";
import type { Supervisor } from "../../../operations/shell/supervisor.ts";
import { commaList } from "../../../text/list.ts";
import type { MachineReader } from "./reader.ts";

/** Docker's own record of a container, which is read without asking the engine. */
export function dockerFolderOf(id: string): string {
  return join("/var/lib/docker/containers", id);
}

/** What runs a container: compose, Docker, or something that the doctor does not know. */
export async function findContainer(id: string | null, reader: MachineReader): Promise<Supervisor> {
  const path = id && join(dockerFolderOf(id), "config.v2.json");
  const text = path ? await reader.text(path) : undefined;
  const record: unknown =
    path && text && (await reader.attempt(path, async () => JSON.parse(text)));
  const label = (name: string): string | undefined =>
    textOf(at(record, "Config", "Labels", `com.docker.compose.${name}`));
  const [service, files] = [label("service"), commaList(label("project.config_files") ?? "")];
  return service && files.length > 0
    ? { kind: "compose", files, service, project: label("project") }
    : {
        kind: "container",
        engine: "docker",
        name: textOf(at(record, "Name"))?.replace(/^\//, "") ?? null,
      };
}
