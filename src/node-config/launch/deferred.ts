// What is filled in only at boot travels in hex between two noncharacters, so that no later
// splitting or expansion touches it.
const span = /\uFDD0([0-9a-f]*)\uFDD1/g;
const decode = (hex: string): string => Buffer.from(hex, "hex").toString();

/** Marks a variable that the platform fills in, such as `$private_ipv4`. */
export function defer(written: string): string {
  return `\uFDD0${Buffer.from(reveal(written)).toString("hex")}\uFDD1`;
}

/** Marks each word as one that a file which was not given may replace. */
export function unsettle(text: string): string {
  return text.replaceAll(defer(""), "").replace(/\S+/g, `$&${defer("")}`);
}

/** The text as it was written. */
export function reveal(text: string): string {
  return text.replace(span, (_, hex: string) => decode(hex));
}

/** The text with a stand-in for each deferred variable. */
export function fillIn(text: string, standIn: string): string {
  return text.replace(span, (_, hex: string) => (hex === "" ? "" : standIn));
}

/** The text with those deferred variables filled in whose values are known, by how they are written. */
export function settle(text: string, known: ReadonlyMap<string, string>): string {
  return text.replace(span, (whole, hex: string) => known.get(decode(hex)) ?? whole);
}

/** Whether the text is exactly what etcd will get. */
export function isSettled(text: string): boolean {
  return !text.includes("\uFDD0");
}

/** Whether the text starts with a deferred variable, and so could be anything. */
export function isOpaque(text: string): boolean {
  return /^\uFDD0[0-9a-f]/.test(text);
}
