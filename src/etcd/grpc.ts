import { fromJSON, type PackageDefinition, type ServiceDefinition } from "@grpc/proto-loader";
import protobuf from "protobufjs";
import { readOwnFile } from "../program/own-files.ts";

/** The services in proto/etcd.proto. */
export type ServiceName = "KV" | "Watch" | "Lease" | "Cluster" | "Maintenance" | "Auth";

let definitions: PackageDefinition | undefined;

/** One of etcd's gRPC services. 64-bit fields are decimal strings, since ids overflow a number. */
export function serviceDefinition(name: ServiceName): ServiceDefinition {
  definitions ??= fromJSON(protobuf.parse(readOwnFile("proto/etcd.proto")).root.toJSON(), {
    longs: String,
    defaults: true,
  });
  return definitions[`etcdserverpb.${name}`] as ServiceDefinition;
}
