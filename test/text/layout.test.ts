import { expect, test } from "vitest";
import { paragraph } from "../../src/text/layout.ts";

test("the command that makes a snapshot folder is not wrapped, so it can be pasted", () => {
  const command = "`sudo install -d -m 700 -o 998 /var/lib/muster-etcd-snapshots`";
  const lines = paragraph("snapshots-skipped: ", `${"word ".repeat(10)}run ${command}`);
  expect(lines.at(-1)).toContain(command);
});
