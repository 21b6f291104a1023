import fc from "fast-check";
import { expect, test } from "vitest";
import { targetsAfter, targetsOf, useOf } from "../../src/proxy/targets.ts";

const member = (name, more = {}) => ({
  ...{ id: name, name, role: "follower", state: "up" },
  clientUrls: [`https://${name}:2379`],
  ...more,
});
const standings = (...members) =>
  targetsOf({ members }).map(({ url, standing }) => `${url} ${standing}`);

test("only voters are targets, at addresses that can be dialled", () => {
  expect(
    standings(
      member("a", { clientUrls: ["https://127.0.0.1:2379", "https://a:2379", "unix://a:1"] }),
      member("b", { role: "learner" }),
      member("c", { role: "standby" }),
      member("d", { clientUrls: ["unix://d:1"] }),
      member("e", { clientUrls: ["http://e:99999", "http://e", "http://e:0"] }),
      member("f", { role: "leader", clientUrls: ["http://[fd00::1]:2379"] }),
    ),
  ).toEqual(["https://a:2379 working", "http://[fd00::1]:2379 working"]);
});

test.each([
  [{ state: "up" }, "working"],
  // So that a restart of the service moves no connection.
  [{ state: "unknown" }, "working"],
  [{ drained: true }, "drained"],
  [{ state: "late" }, "unheard"],
  [{ state: "dead", drained: true }, "unheard"],
  [{ state: "crash-looping" }, "unheard"],
  [{ state: "no-leader" }, "leaderless"],
  [{ state: "of a later version" }, "unheard"],
])("%j is %s", (more, standing) => {
  expect(standings(member("a", more))).toEqual([`https://a:2379 ${standing}`]);
});

test("a URL that members share stands as the best of them", () => {
  const clientUrls = ["https://balancer:2379"];
  expect(
    standings(member("a", { clientUrls, state: "dead" }), member("b", { clientUrls })),
  ).toEqual(["https://balancer:2379 working"]);
});

test.each([
  ["unknown", ["new working", "old working"]],
  ["dead", ["new unheard", "old unheard"]],
  ["up", ["old working"]],
  ["no-leader", ["old leaderless"]],
])("a list whose only voter is %s leaves %j", (state, wanted) => {
  const known = targetsOf({ members: [member("new")] });
  const members = [member("old", { state }), member("spare", { role: "standby" })];
  expect(targetsAfter(known, { members }).map((each) => `${each.name} ${each.standing}`)).toEqual(
    wanted,
  );
});

const uses = (all) => all.map((each) => useOf(each, all));

test.each([
  ["working answers, drained answers, unheard answers", "use leave leave"],
  ["working silent, working leaderless, working answers", "leave leave use"],
  // The agents are cut off from the service.
  ["unheard answers, unheard answers, unheard silent", "use use leave"],
  // The service is on the side of the minority.
  ["leaderless answers, unheard answers, unheard answers", "leave use use"],
  // The service's word is old.
  ["working silent, working silent, drained answers", "leave leave use"],
  // The proxy's own network is gone, and may be back soon.
  ["working silent, working silent, working silent", "keep keep keep"],
  // Without a quorum, a member still serves stale reads and says what is wrong.
  ["leaderless answers, working leaderless, unheard silent", "use use leave"],
  ["working unknown, working untried, working answers", "keep keep use"],
  ["unheard unknown, working answers", "leave use"],
  ["working stranger, working silent", "leave keep"],
])("%s: %s", (given, wanted) => {
  const all = given.split(", ").map((each) => {
    const [standing, finding] = each.split(" ");
    return { standing, finding };
  });
  expect(uses(all).join(" ")).toBe(wanted);
});

test("some member is used whenever one answers, and no client is sent away with nowhere to go", () => {
  const tried = fc.record({
    standing: fc.constantFrom("working", "drained", "unheard", "leaderless"),
    finding: fc.constantFrom("answers", "leaderless", "untried", "unknown", "silent"),
  });
  fc.assert(
    fc.property(fc.array(tried, { maxLength: 5 }), (all) => {
      const answers = all.some(({ finding }) => ["answers", "leaderless"].includes(finding));
      expect(uses(all).includes("use")).toBe(answers);
      if (!answers) expect(uses(all)).not.toContain("leave");
    }),
  );
});
