import { basename, dirname } from "node:path";
import { bucketOf, parseLocation } from "./location.ts";

/** A snapshot that a person has named. */
export interface SnapshotReference {
  /** Its folder or bucket, for `withStore`. None if only a name was given, which is one in the cluster's store. */
  location?: string | undefined;
  name: string;
}

/** Reads a name, a path or `s3://BUCKET/KEY`. A relative path counts from here. Throws on anything else. */
export function parseReference(text: string): SnapshotReference {
  const given = text.trim();
  if (!given.includes("/")) return { name: given };
  const whole = parseLocation(given);
  if (given.endsWith("/") || bucketOf(whole)?.prefix === "")
    throw new Error(`${given} is a folder or a bucket: name one snapshot in it`);
  return { location: dirname(whole), name: basename(whole) };
}

/** The text that `parseReference` reads back. */
export function formatReference({ location, name }: SnapshotReference): string {
  return location === undefined ? name : `${location.replace(/\/$/, "")}/${name}`;
}
