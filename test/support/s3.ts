import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { buffer } from "node:stream/consumers";
import {
  CreateBucketCommand,
  GetObjectCommand,
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from "@aws-sdk/client-s3";
import { onTestFinished } from "vitest";
import { output, start, until } from "./processes.ts";
import { pathOf } from "./programs.ts";
import { freePort, scratchDir } from "./scratch.ts";

const credentials = { accessKeyId: "muster-test", secretAccessKey: "muster-test-secret" };
const Bucket = "backups";

/** A way to the server on which `tap` can refuse a request, hold it, or cut its answer short. */
async function startTap(port, s3) {
  const pass = async (request, response) => {
    const { url: path, method, headers } = request;
    const fate = await s3.tap(request);
    if (fate === "refuse") {
      request.resume();
      return response
        .writeHead(403)
        .end("<Error><Code>AccessDenied</Code><Message>Access Denied.</Message></Error>");
    }
    const onward = forward({ host: "127.0.0.1", port, path, method, headers }, (answer) => {
      answer.on("error", () => response.destroy());
      response.writeHead(answer.statusCode, answer.headers);
      if (fate !== "cut") return answer.pipe(response);
      answer.once("data", (bytes) =>
        response.write(bytes.subarray(0, 100), () => response.destroy()),
      );
    });
    onward.on("continue", () => response.writeContinue());
    request.pipe(onward.on("error", () => response.destroy()));
  };
  // S3 refuses a large part before it asks for the bytes. Node would ask first, and the refusal
  // would then be lost to a broken pipe.
  const server = createServer(pass).on("checkContinue", pass);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return server.address().port;
}

/** A real S3 server with one bucket. `env` is what an agent needs to reach it. */
export async function startS3({ isTapped = false } = {}) {
  const [folder, port] = [scratchDir(), await freePort()];
  const endpoint = `http://127.0.0.1:${port}`;
  const client = new S3Client({ endpoint, credentials, region: "us-east-1", forcePathStyle: true });
  onTestFinished(() => client.destroy());
  const succeeds = (command) =>
    client.send(command).then(
      () => true,
      () => false,
    );
  const s3 = {
    location: `s3://${Bucket}/etcd/prod`,
    process: undefined,
    env: undefined,
    tap: (_request) => undefined,
    async start() {
      s3.process = start(
        pathOf("minio"),
        [
          "server",
          `${folder}/data`,
          "--address",
          `127.0.0.1:${port}`,
          "--certs-dir",
          `${folder}/certs`,
        ],
        {
          env: {
            ...{
              MINIO_ROOT_USER: credentials.accessKeyId,
              MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
            },
            ...{ MINIO_BROWSER: "off", MINIO_UPDATE: "off", MINIO_CI_CD: "on" },
          },
        },
      );
      await until(
        async () =>
          (await succeeds(new CreateBucketCommand({ Bucket }))) ||
          succeeds(new ListObjectsV2Command({ Bucket })),
        "the S3 server",
      );
    },
    async names() {
      const { Contents = [] } = await client.send(new ListObjectsV2Command({ Bucket }));
      return Contents.map(({ Key }) => Key.replace("etcd/prod/", ""));
    },
    read: async (name) =>
      buffer((await client.send(new GetObjectCommand({ Bucket, Key: `etcd/prod/${name}` }))).Body),
    write: (name, Body) =>
      client.send(new PutObjectCommand({ Bucket, Key: `etcd/prod/${name}`, Body })),
    /** As a person would move a file, by a program of its own. */
    async copy(direction, name, path) {
      const user = `${credentials.accessKeyId}:${credentials.secretAccessKey}`;
      await output(pathOf("curl"), [
        ...["-fsS", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", user],
        ...["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", direction === "up" ? "-T" : "-o", path],
        `${endpoint}/${Bucket}/${name}`,
      ]);
    },
    unfinishedUploads: async () =>
      (await client.send(new ListMultipartUploadsCommand({ Bucket }))).Uploads ?? [],
  };
  await s3.start();
  s3.env = {
    AWS_ENDPOINT_URL_S3: `http://127.0.0.1:${isTapped ? await startTap(port, s3) : port}`,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_EC2_METADATA_DISABLED: "true",
  };
  return s3;
}
