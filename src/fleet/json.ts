import type { Token } from "../discovery/token.ts";
import type { AuditEvent } from "./audit-event.ts";
import type { Tags } from "./tags.ts";

/** `JSON.stringify` for a value that one write both weighs and stores. It remembers only the last, which no rule changes in place. */
function lastJson(): (value: object) => string {
  let [last, json]: [object | undefined, string] = [undefined, ""];
  return (value) => {
    if (value !== last) [last, json] = [value, JSON.stringify(value)];
    return json;
  };
}

export const tokenJson: (token: Token) => string = lastJson();
export const tagsJson: (tags: Tags) => string = lastJson();
export const eventJson: (event: AuditEvent) => string = lastJson();
