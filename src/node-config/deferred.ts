// A deferred variable is one whose value is known only at boot. It stays in the text, written in hex
// between two noncharacters, so that no later splitting or expansion touches it. An empty one marks
// a word that may yet be replaced. A text with neither is settled.
const span = /\uFDD0([0-9a-f]*)\uFDD1/g;
// The console uses this too, and has no Buffer.
const encode = (text: string): string =>
  Array.from(new TextEncoder().encode(text), (byte) => byte.toString(16).padStart(2, "0")).join("");
const decode = (hex: string): string =>
  new TextDecoder().decode(
    Uint8Array.from(hex.match(/../g) ?? [], (byte) => Number.parseInt(byte, 16)),
  );

/** Marks a variable that the platform fills in, such as `$private_ipv4`. */
export function defer(written: string): string {
  return `\uFDD0${encode(asWritten(written))}\uFDD1`;
}

/** Marks each word as one that a file which was not given may replace. */
export function markUnsettled(text: string): string {
  return text.replaceAll(defer(""), "").replace(/\S+/g, `$&${defer("")}`);
}

/** The text as it was written. */
export function asWritten(text: string): string {
  return text.replace(span, (_, hex: string) => decode(hex));
}

/** The text with a stand-in for each deferred variable. */
export function withStandIn(text: string, standIn: string): string {
  return text.replace(span, (_, hex: string) => (hex === "" ? "" : standIn));
}

/** The text's deferred variables, as they were written. */
export function deferredIn(text: string): string[] {
  return Array.from(text.matchAll(span), ([, hex = ""]) => decode(hex));
}

/** The values of deferred variables, by how those are written. */
export type KnownValues = Record<string, string | undefined>;

/** The text with those deferred variables filled in whose values are known. */
export function fillKnown(text: string, known: KnownValues): string {
  return text.replace(span, (whole, hex: string) => known[decode(hex)] ?? whole);
}

/** Whether the text is exactly what etcd will get. */
export function isSettled(text: string): boolean {
  return !text.includes("\uFDD0");
}

/** Whether the text starts with a deferred variable, and so could be anything. */
export function startsDeferred(text: string): boolean {
  return /^\uFDD0[0-9a-f]/.test(text);
}
