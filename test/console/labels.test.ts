import { expect, test } from "vitest";
import { labelChanges, labelsIn } from "../../src/console/parts/labels.ts";

test("a label's value runs to the end of its line", () => {
  const { labels, fault } = labelsIn(" env = prod \n\nnote=a=b, c\nempty=");
  expect([Object.fromEntries(labels), fault]).toEqual([
    { env: "prod", note: "a=b, c", empty: "" },
    "",
  ]);
});

test.each([
  ["env", 'Write "env" as KEY=VALUE.'],
  ["=prod", 'Write "=prod" as KEY=VALUE.'],
  ["a=1\na=2", "a is given twice."],
])("%j is no list of labels", (text, fault) => {
  expect(labelsIn(text).fault).toBe(fault);
});

test("only labels that were edited count as changes", () => {
  expect(labelChanges("kept= a \ngone=1\nset=1", "kept= a \nset=2\nconstructor=")).toEqual({
    gone: null,
    set: "2",
    constructor: "",
  });
});
