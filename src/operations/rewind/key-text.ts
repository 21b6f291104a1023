import { isUtf8 } from "node:buffer";
import { bytesOf, type Key, keyOf } from "../../etcd/keys.ts";
import { unprintable } from "../../text/printable.ts";

const escaped = (bytes: Buffer): string => bytes.toString("hex").replace(/../g, "\\x$&");

/** A key as text that is safe to print, and that `parseKey` reads back. Other bytes are `\xNN`. */
export function showKey(key: Key): string {
  const bytes = bytesOf(key.replace(/\\(?=x[0-9a-fA-F]{2})/g, "\\x5c"));
  return isUtf8(bytes)
    ? bytes
        .toString()
        .replace(new RegExp(`${unprintable.source}|\ufffd`, "gu"), (each) =>
          escaped(Buffer.from(each)),
        )
    : keyOf(bytes).replace(/[^ -~]/g, (each) => escaped(bytesOf(each)));
}

/** Reads a key or a prefix as a person types it. */
export function parseKey(text: string): Key {
  // Node has put this in place of bytes that are not UTF-8.
  if (text.includes("\ufffd")) throw new Error("Write bytes that are not UTF-8 as \\xNN");
  return keyOf(Buffer.from(text)).replace(/\\x([0-9a-fA-F]{2})/g, (_, hex: string) =>
    keyOf(Buffer.from(hex, "hex")),
  );
}
