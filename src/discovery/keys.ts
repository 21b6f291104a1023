import { hash, timingSafeEqual } from "node:crypto";
import { customAlphabet } from "nanoid";

/** A new key of 190 random bits. Letters and digits only, so no shell or flag parser trips on it. */
export const randomKey: () => string = customAlphabet(
  "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
  32,
);

/** The form in which a key is stored. */
export function hashKey(key: string): string {
  return hash("sha256", key, "base64url");
}

/** Stands for a text in 132 bits. Its results are stored and sent, so they must stay as they are. */
export function shortHash(text: string): string {
  return hash("sha256", text, "base64url").slice(0, 22);
}

/** Compares in constant time. */
export function keyMatches(key: string | undefined, keyHash: string | null): boolean {
  if (key === undefined || keyHash === null) return false;
  return timingSafeEqual(Buffer.from(hashKey(key)), Buffer.from(keyHash));
}
