import { spokenNameOf } from "../../api/present-members.ts";
import { spokenList } from "../../text/list.ts";
import { spokenSpan } from "../../text/time.ts";

const [minute, hour] = [60_000, 3_600_000];

/** The distance to a time: to the second, from a minute on to the minute, and from six hours on to the hour. */
function spanOf(distance: number): string {
  const step = distance < minute ? 1000 : distance < 6 * hour ? minute : hour;
  return spokenSpan(Math.round(distance / step) * step);
}

/** Such as "2 minutes ago". `now` is the service's, which the viewer's clock may disagree with. A time that is ahead of it has only just passed. */
export function ago(time: string, now?: string): string {
  const distance = (now ? Date.parse(now) : Date.now()) - Date.parse(time);
  return distance < 2000 ? "just now" : `${spanOf(distance)} ago`;
}

/** Such as "in 7 days". */
export function ahead(time: string): string {
  const distance = Date.parse(time) - Date.now();
  return distance < 60_000 ? "within a minute" : `in ${spanOf(distance)}`;
}

/** Such as "a, b and c". */
export function listOf(nodes: readonly { name: string | null }[]): string {
  return spokenList(nodes.map(spokenNameOf));
}

/** The text with a capital first letter. */
export function capitalised(text: string): string {
  return text.replace(/^./, (first) => first.toUpperCase());
}

/** The text with a full stop, so that another sentence can follow. */
export function sentenceOf(text: string): string {
  return text.replace(/\.?$/, ".");
}
