import type { ConfigSource } from "./faults.ts";

/** A file that a unit, container or flag can refer to. */
export interface HeldFile {
  path: string;
  isGiven: boolean;
  /** Its kind, if it holds etcd's settings even when nothing refers to it. */
  role: "environment-file" | "etcd-config-file" | null;
  /** Throws if the contents cannot be unpacked. */
  read: () => string;
  source: ConfigSource;
}
