import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { tryStore } from "../../src/snapshots/try-store.ts";
import { withStore } from "../../src/snapshots/with-store.ts";
import { testWith } from "../support/programs.ts";
import { startS3 } from "../support/s3.ts";

const never = new AbortController().signal;
const large = randomBytes(11e6);

function useVariables(variables) {
  const all = { AWS_REQUEST_CHECKSUM_CALCULATION: "", ...variables };
  for (const [name, value] of Object.entries(all)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

async function* piecesOf(bytes, atEnd = () => {}) {
  for (let start = 0; start < bytes.length; start += 32_768)
    yield bytes.subarray(start, start + 32_768);
  await atEnd();
}

const save = (location, name, pieces, signal = never) =>
  withStore(location, (store) => store.save(name, pieces, signal));

/** Takes uploads as Google Cloud Storage does: with none of Amazon's checksums, and no aws-chunked body. */
async function startStrictServer(variables = {}) {
  const [objects, parts] = [new Map(), []];
  const server = createServer(async (request, response) => {
    const { method, headers, url } = request;
    const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
    const body = await buffer(request);
    const isAmazons =
      Object.keys(headers).some((name) => /^x-amz-((sdk-)?checksum|trailer)/.test(name)) ||
      /aws-chunked|STREAMING/.test(headers["content-encoding"] + headers["x-amz-content-sha256"]) ||
      (method === "POST" && body.includes("<Checksum"));
    if (isAmazons)
      return response
        .writeHead(400)
        .end("<Error><Code>InvalidArgument</Code><Message>Invalid argument.</Message></Error>");
    if (searchParams.has("partNumber")) parts[searchParams.get("partNumber") - 1] = body;
    else if (searchParams.has("uploadId")) objects.set(pathname, Buffer.concat(parts));
    else if (method === "PUT") objects.set(pathname, body);
    response
      .writeHead(200, { ETag: '"1"' })
      .end(method === "POST" ? "<Result><UploadId>1</UploadId></Result>" : "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  useVariables({
    AWS_ENDPOINT_URL_S3: `http://127.0.0.1:${server.address().port}`,
    ...{ AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "key" },
    AWS_EC2_METADATA_DISABLED: "true",
    ...variables,
  });
  return objects;
}

test.for([
  ["one part", large.subarray(0, 20_512)],
  ["several", large],
])("a server that refuses Amazon's checksums takes a snapshot of %s", async ([, bytes]) => {
  const objects = await startStrictServer();
  await save("s3://b/p", "a.db", piecesOf(bytes));
  expect(objects.get("/b/p/a.db").equals(bytes)).toBe(true);
});

test("the SDK's own variable brings the checksums back", async () => {
  await startStrictServer({ AWS_REQUEST_CHECKSUM_CALCULATION: "WHEN_SUPPORTED" });
  await expect(save("s3://b/p", "a.db", piecesOf(large))).rejects.toThrow("Invalid argument");
});

testWith("minio")("an upload that fails or is given up leaves no name and no part", async () => {
  const s3 = await startS3({ isTapped: true });
  useVariables(s3.env);
  const isLatePart = ({ url }) => url.includes("partNumber=2");
  for (const bytes of [large, large.subarray(0, 100_000)]) {
    const broken = piecesOf(bytes, () => Promise.reject(new Error("no hash")));
    await expect(save(s3.location, "a.db", broken)).rejects.toThrow("no hash");
  }
  s3.tap = (request) => isLatePart(request) && "refuse";
  await expect(save(s3.location, "a.db", piecesOf(large))).rejects.toThrow("Access Denied");

  const stall = new AbortController();
  s3.tap = (request) => isLatePart(request) && new Promise(() => stall.abort());
  await expect(save(s3.location, "a.db", piecesOf(large), stall.signal)).rejects.toThrow(/abort/i);

  s3.tap = () => {};
  await tryStore(s3.location, never);
  expect([await s3.names(), await s3.unfinishedUploads()]).toEqual([[], []]);
  await save(s3.location, "a.db", piecesOf(large));
  expect((await s3.read("a.db")).equals(large)).toBe(true);

  s3.tap = ({ method }) => method === "DELETE" && "refuse";
  const broken = piecesOf(large, () => Promise.reject(new Error("no hash")));
  await expect(save(s3.location, "b.db", broken)).rejects.toThrow("no hash");
});
