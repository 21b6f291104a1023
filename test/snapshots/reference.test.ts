import { resolve } from "node:path";
import { expect, test } from "vitest";
import { formatReference, parseReference } from "../../src/snapshots/reference.ts";

test.each([
  ["a.db", { name: "a.db" }],
  [" a.db\r\n", { name: "a.db" }],
  ["./a.db", { location: resolve("."), name: "a.db" }],
  ["/a.db", { location: "/", name: "a.db" }],
  ["/mnt//old/../etcd/snapshot", { location: "/mnt/etcd", name: "snapshot" }],
  ["s3://backups/a.db", { location: "s3://backups", name: "a.db" }],
  ["S3://backups/prod/etcd/a.db", { location: "s3://backups/prod/etcd", name: "a.db" }],
])("%j names a snapshot", (text, reference) => {
  expect(parseReference(text)).toEqual(reference);
  expect(parseReference(formatReference(reference))).toEqual(reference);
});

test.each([
  ["/mnt/etcd/", /name one snapshot/],
  ["s3://backups", /name one snapshot/],
  ["s3://backups/prod/", /name one snapshot/],
  ["https://example.com/a.db", /s3:\/\/BUCKET/],
])("%j names none", (text, message) => {
  expect(() => parseReference(text)).toThrow(message);
});
