import { fileURLToPath } from "node:url";
import { loadSync, type PackageDefinition, type ServiceDefinition } from "@grpc/proto-loader";

/** The services in proto/etcd.proto. */
export type ServiceName = "KV" | "Watch" | "Cluster" | "Maintenance" | "Auth";

let definitions: PackageDefinition | undefined;

/** One of etcd's gRPC services. 64-bit fields are decimal strings, since ids overflow a number. */
export function serviceDefinition(name: ServiceName): ServiceDefinition {
  definitions ??= loadSync(fileURLToPath(new URL("../../proto/etcd.proto", import.meta.url)), {
    longs: String,
    defaults: true,
  });
  return definitions[`etcdserverpb.${name}`] as ServiceDefinition;
}
