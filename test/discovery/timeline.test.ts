import { expect, test } from "vitest";
import { limits } from "../../src/discovery/limits.ts";
import { record } from "../../src/discovery/timeline.ts";

test("a repeated refusal is one event with a count", () => {
  const refusal = (at) => ({ at, kind: "refused", message: "no", key: "a" });
  expect([1, 2, 3].map(refusal).reduce(record, [])).toEqual([{ ...refusal(3), count: 3 }]);
});

test("a flood of refusals stays within the bound and keeps the registrations", () => {
  const flood = Array.from({ length: 500 }, (_, at) => ({
    at,
    kind: "refused",
    message: `no ${at}`,
  }));
  const timeline = flood.reduce(record, [{ at: 0, kind: "registered", message: "1 of 3" }]);
  expect(timeline).toHaveLength(limits.timelineEvents);
  expect([timeline[0].kind, timeline.at(-1).message]).toEqual(["registered", "no 499"]);
});
