import { spokenList } from "../../text/list.ts";

const spans = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

/** Such as "7 days". */
export function spanOf(milliseconds: number): string {
  const [unit, length] = spans.find(([, each]) => milliseconds >= each) ?? ["second", 1000];
  const count = Math.round(milliseconds / length);
  return `${count} ${unit}${count === 1 ? "" : "s"}`;
}

/** Such as "2 minutes ago". A time that is ahead of the viewer's clock has only just passed. */
export function ago(time: string): string {
  const distance = Date.now() - Date.parse(time);
  return distance < 2000 ? "just now" : `${spanOf(distance)} ago`;
}

/** Such as "in 7 days". */
export function ahead(time: string): string {
  const distance = Date.parse(time) - Date.now();
  return distance < 60_000 ? "within a minute" : `in ${spanOf(distance)}`;
}

/** Such as "a, b and c". */
export function listOf(nodes: readonly { name: string | null }[]): string {
  return spokenList(nodes.map(({ name }) => name || "a node that has not started"));
}

/** The text with a capital first letter. */
export function capitalised(text: string): string {
  return text.replace(/^./, (first) => first.toUpperCase());
}

/** The text with a full stop, so that another sentence can follow. */
export function sentenceOf(text: string): string {
  return text.replace(/\.?$/, ".");
}
