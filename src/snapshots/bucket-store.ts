import { createWriteStream } from "node:fs";
import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import {
  DeleteObjectCommand,
  GetObjectCommand,
  paginateListObjectsV2,
  S3Client,
} from "@aws-sdk/client-s3";
import { upload } from "./bucket-upload.ts";
import type { StoredSnapshot } from "./label.ts";
import { type FilePart, longestStall, type SnapshotStore } from "./snapshot-store.ts";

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
        if (name.endsWith(".db"))
          snapshots.push({ name, size: Size, modifiedAt: LastModified?.getTime() ?? 0 });
      }
    }
    return snapshots;
  }

  save(name: string, bytes: AsyncIterable<Buffer>, signal: AbortSignal): Promise<void> {
    return upload(this.#client, this.#placeOf(name), bytes, signal);
  }

  async fetch(name: string, copyPath: string, signal: AbortSignal): Promise<string> {
    const command = new GetObjectCommand(this.#placeOf(name));
    const { Body } = await this.#client.send(command, { abortSignal: signal });
    await pipeline(
      Body as Readable,
      createWriteStream(copyPath, { mode: 0o600, highWaterMark: 4 * 1024 * 1024 }),
      { signal },
    );
    return copyPath;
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
