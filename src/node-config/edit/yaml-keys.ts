import { discoveryKeys, readEtcdFile } from "../formats/etcd-file.ts";

const ofTls = /^(peer-)?((?:client-)?(?:cert|key)-file|client-cert-auth|trusted-ca-file|auto-tls)$/;

/** A value under a path of keys. */
export function nested(keys: readonly string[], value: unknown): unknown {
  return keys.reduceRight((inner, key) => ({ [key]: inner }), value);
}

/** The flag that a path of keys in etcd's config file stands for. */
export function flagOfKeys(keys: readonly string[]): string | undefined {
  const text = JSON.stringify(nested(keys, "any"));
  return [...readEtcdFile(text, { path: "", kind: "etcd-config-file" }).values.keys()][0];
}

/** Where etcd's config file has a flag. */
export function keysOfFlag(name: string): string[] {
  const [, peer, key] = ofTls.exec(name) ?? [];
  if (key) return [`${peer ? "peer" : "client"}-transport-security`, key];
  const nestedKey = discoveryKeys.get(name);
  return nestedKey ? ["discovery-config", ...nestedKey.split(".")] : [name];
}

/** A setting's value with the type that etcd's config file wants for it. */
export function typedValue(name: string, value: string): unknown {
  if (/^(?:discovery-endpoints|log-outputs|cipher-suites)$/.test(name)) return value.split(",");
  const isText = /(?:name|token|user|password|dir|file|retention)$/.test(name);
  return !isText && /^(?:true|false|0|[1-9]\d{0,14})$/.test(value) ? JSON.parse(value) : value;
}
