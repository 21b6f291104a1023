import { basename, dirname, join, resolve } from "node:path";

const bucketUrl = /^s3:\/\/([^/]+)\/*(.*?)\/*$/is;

/** A store's location in one spelling: an absolute path, or `s3://BUCKET/PREFIX`. Throws on anything else. */
export function parseLocation(text: string): string {
  const [, bucket, prefix] = bucketUrl.exec(text.trim()) ?? [];
  if (bucket !== undefined && /^[\w.-]+$/.test(bucket))
    return `s3://${bucket}${prefix ? `/${prefix}` : ""}`;
  if (text.trim() === "" || /^\s*[a-z][a-z\d+]*:\//i.test(text))
    throw new Error(
      "Give a directory, or s3://BUCKET/PREFIX. Another server than Amazon's goes in AWS_ENDPOINT_URL_S3",
    );
  return resolve(text);
}

/** As `parseLocation`, for an agent, which may also be told `off`. */
export function parseStoreChoice(text: string): string {
  return /^\s*off\s*$/i.test(text) ? "off" : parseLocation(text);
}

/**
 * The store of a node that is given none. Its name starts as a wipe's folder does, so that no search
 * takes it for a node's, and so that `rm -r etcd*` spares it.
 */
export function defaultStoreOf(dataDir: string): string {
  const path = resolve(dataDir);
  return join(dirname(path), `muster-${basename(path)}-snapshots`);
}

/** The data dir whose default store this is, if it is one. */
export function dataDirOf(store: string): string | undefined {
  const name = /^muster-(.+)-snapshots$/s.exec(basename(store))?.[1];
  return name && join(dirname(store), name);
}

/** The bucket and the prefix of its keys; nothing for a directory. */
export function bucketOf(location: string): { bucket: string; prefix: string } | undefined {
  const [, bucket, folder] = bucketUrl.exec(location) ?? [];
  return bucket === undefined ? undefined : { bucket, prefix: folder ? `${folder}/` : "" };
}
