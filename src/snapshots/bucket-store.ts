import { createWriteStream } from "node:fs";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import {
  AbortMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  paginateListObjectsV2,
  S3Client,
} from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import { isListed, withMarks } from "./damage.ts";
import type { StoredSnapshot } from "./label.ts";
import { type FilePart, longestStall, type SnapshotStore } from "./snapshot-store.ts";

const cleanUpTime = 10_000;

/** A client whose requests end with a signal, which the uploader does not pass on. Dropping the parts outlasts that, and hides no failure with its own. */
function endingWith(signal: AbortSignal, client: S3Client): S3Client {
  const send = (command: Parameters<S3Client["send"]>[0]): Promise<unknown> =>
    command instanceof AbortMultipartUploadCommand
      ? client.send(command, { abortSignal: AbortSignal.timeout(cleanUpTime) }).catch(() => {})
      : client.send(command, { abortSignal: signal });
  return Object.create(client, { send: { value: send } });
}

/** Snapshots in an S3 bucket, reached with the SDK's own credentials and settings. */
export class BucketStore implements SnapshotStore {
  readonly #bucket: string;
  readonly #prefix: string;
  readonly #client: S3Client;

  constructor(bucket: string, prefix: string) {
    const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, AWS_REGION, AWS_DEFAULT_REGION } = process.env;
    // Other servers than Amazon's seldom have a host name for each bucket, or a region.
    const isOwnServer = Boolean(AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL);
    const region = AWS_REGION || AWS_DEFAULT_REGION || (isOwnServer && "us-east-1");
    // It warns of Node versions that later SDKs need, and this one is bundled.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
    // Google Cloud Storage and others refuse the SDK's checksums. A bucket with Object Lock needs them.
    process.env.AWS_REQUEST_CHECKSUM_CALCULATION ||= "WHEN_REQUIRED";
    this.#bucket = bucket;
    this.#prefix = prefix;
    this.#client = new S3Client({
      ...(region && { region }),
      forcePathStyle: isOwnServer,
      followRegionRedirects: true,
      // A snapshot ends in its own hash.
      responseChecksumValidation: "WHEN_REQUIRED",
      requestHandler: { connectionTimeout: 10_000, socketTimeout: longestStall },
    });
  }

  async list(): Promise<StoredSnapshot[]> {
    const snapshots: StoredSnapshot[] = [];
    const request = { Bucket: this.#bucket, Prefix: this.#prefix, Delimiter: "/" };
    for await (const page of paginateListObjectsV2({ client: this.#client }, request)) {
      for (const { Key = "", Size = 0, LastModified } of page.Contents ?? []) {
        const name = Key.slice(this.#prefix.length);
        if (isListed(name))
          snapshots.push({ name, size: Size, modifiedAt: LastModified?.getTime() ?? 0 });
      }
    }
    return withMarks(snapshots);
  }

  async save(name: string, bytes: AsyncIterable<Buffer>, signal: AbortSignal): Promise<void> {
    await new Upload({
      client: endingWith(signal, this.#client),
      params: { ...this.#placeOf(name), Body: Readable.from(bytes) },
      // Each part that is under way is held in memory.
      queueSize: 1,
    }).done();
  }

  async fetch(name: string, copyPath: string, signal: AbortSignal): Promise<string> {
    await pipeline(
      await this.read(name, signal),
      createWriteStream(copyPath, { mode: 0o600, highWaterMark: 4 * 1024 * 1024 }),
      { signal },
    );
    return copyPath;
  }

  async read(name: string, signal: AbortSignal): Promise<Readable> {
    const command = new GetObjectCommand(this.#placeOf(name));
    return (await this.#client.send(command, { abortSignal: signal })).Body as Readable;
  }

  async readPart(name: string, start: number, length: number): Promise<FilePart> {
    const request = { ...this.#placeOf(name), Range: `bytes=${start}-${start + length - 1}` };
    const answer = await this.#client.send(new GetObjectCommand(request));
    return {
      bytes: await buffer(answer.Body as Readable),
      size: Number(answer.ContentRange?.split("/")[1] ?? answer.ContentLength),
      modifiedAt: answer.LastModified?.getTime() ?? 0,
    };
  }

  async remove(name: string): Promise<void> {
    await this.#client.send(new DeleteObjectCommand(this.#placeOf(name)));
  }

  close(): void {
    this.#client.destroy();
  }

  #placeOf(name: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: this.#prefix + name };
  }
}
