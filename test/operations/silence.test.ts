import { expect, test } from "vitest";
import { isSilent } from "../../src/operations/recovery/silence.ts";

const peer = (name) => ({ name, peerUrls: [`http://${name}:2380`] });
const seen = (name, second, isLive) => ({
  ...peer(name),
  seenAt: new Date(second * 1000).toISOString(),
  isLive,
});

test("a recovery waits 30 s for an agent, whatever its --dead-after", () => {
  const view = {
    agents: [seen("a", 100, true), seen("stopping", 92, false), seen("gone", 70, true)],
  };
  const silent = ["a", "stopping", "gone", "unknown"].filter((name) => isSilent(view, peer(name)));
  expect(silent).toEqual(["gone", "unknown"]);
});
