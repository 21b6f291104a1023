import { unescape as percentDecode } from "node:querystring";
import { gunzipSync } from "node:zlib";
import { limits } from "../limits.ts";
import { splitOnce, toText } from "../text.ts";
import { at, type Mapping, textOf } from "./yaml.ts";

/** A file that a provisioning config writes. Its contents are unpacked only if they matter. */
export interface EmbeddedFile {
  path: string;
  read: () => string;
}

function unpack(bytes: Buffer, isCompressed: boolean): string {
  const maxOutputLength = limits.embeddedBytes;
  return toText(isCompressed ? gunzipSync(bytes, { maxOutputLength }) : bytes, maxOutputLength);
}

function dataUrlBytes(url: string): Buffer {
  const [header, data = ""] = splitOnce(url, ",");
  if (header.endsWith(";base64")) return Buffer.from(percentDecode(data), "base64");
  // One byte a character, since compressed data is not UTF-8.
  const binary = Buffer.from(data)
    .toString("latin1")
    .replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return Buffer.from(binary, "latin1");
}

/** An entry of cloud-config's `write_files`. */
export function writtenFile({ path, content, encoding }: Mapping): EmbeddedFile[] {
  const format = textOf(encoding)?.toLowerCase() ?? "";
  // The YAML tag !!binary has decoded the content already.
  const bytes = (): Buffer =>
    content instanceof Uint8Array
      ? Buffer.from(content)
      : Buffer.from(textOf(content) ?? "", /b(?:ase)?64/.test(format) ? "base64" : "utf8");
  if (typeof path !== "string" || !content) return [];
  return [{ path, read: () => unpack(bytes(), format.startsWith("gz")) }];
}

/** An entry of `storage.files`. One that is fetched at boot is left out. */
export function storedFile({ path, contents }: Mapping): EmbeddedFile[] {
  const inline = textOf(at(contents, "inline"));
  const url = textOf(at(contents, "source") ?? at(contents, "remote", "url"));
  if (typeof path !== "string") return [];
  if (inline !== undefined) return [{ path, read: () => unpack(Buffer.from(inline), false) }];
  if (!url?.startsWith("data:")) return [];
  return [{ path, read: () => unpack(dataUrlBytes(url), at(contents, "compression") === "gzip") }];
}
