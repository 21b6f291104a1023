import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { PulseSender } from "../../src/agent/report/pulse-sender.ts";
import { TokenClient } from "../../src/api/token-client.ts";
import { call } from "../support/client.ts";
import { startService } from "../support/service.ts";

const beat = {
  ...{ name: "a", peerUrls: ["http://a.example:2380"], clientUrls: [] },
  ...{ activity: "wait", detail: "", deadAfter: 300_000, isRunning: false },
};

test.for([
  ["an empty 200", (response) => response.end(), 3],
  ["404", (response) => response.writeHead(404).end(), 3],
  ["502", (response) => response.writeHead(502).end(), 3],
  ["a reset", (response) => response.destroy(), 3],
  ["nothing", () => {}, 1],
])(
  "behind a proxy that answers pulses with %s, whole heartbeats go through",
  async ([, answerPulse, count]) => {
    const { origin, newToken } = await startService();
    const token = await newToken(1);
    const proxy = createServer(async (request, response) => {
      if (request.url.endsWith("/pulse")) return answerPulse(response);
      const json = JSON.parse(await text(request));
      response.end((await call(origin + request.url, { method: "POST", json })).text);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => proxy.close().closeAllConnections());
    const url = `http://127.0.0.1:${proxy.address().port}/${token.name}`;
    const node = { url, access: {}, serviceAccess: { timeout: 2000 } };

    const sender = new PulseSender();
    const answers = [];
    while (answers.length < 3)
      answers.push(await sender.send(node, beat, { stamp: "known" }).catch(() => undefined));
    expect(answers.filter((answer) => answer?.token === token.name)).toHaveLength(count);
  },
);

const quiet = { stamp: "known", drain: null, leaseHolder: null, inquiries: [] };

/** The seconds at which pulses leave, in turns at these seconds, to a service that answers each in this way. */
async function pulseTimes(turns, { answer = () => ({ isBusy: true }), ...options } = {}) {
  const { deadAfter = 300_000, beatAt = () => beat, knownAt = () => quiet } = options;
  vi.useFakeTimers();
  const times = [];
  const spy = vi.spyOn(TokenClient.prototype, "sendPulse").mockImplementation(async () => {
    times.push(performance.now() / 1000);
    return answer(times.at(-1));
  });
  onTestFinished(() => {
    spy.mockRestore();
    vi.useRealTimers();
  });
  const node = { url: "http://127.0.0.1:1/a", deadAfter, serviceAccess: { timeout: 5000 } };
  const sender = new PulseSender();
  for (const second of turns) {
    await vi.advanceTimersByTimeAsync(second * 1000 - performance.now());
    void sender.send(node, beatAt(second), knownAt(second));
  }
  await vi.advanceTimersByTimeAsync(4000);
  return times;
}

const knowing = (news) => {
  const known = { ...quiet, ...news };
  return { knownAt: () => known };
};
const everyTen = [0, 10, 20, 30, 40];

test.for([
  ["every other one is left out", everyTen, {}, [0, 20, 40]],
  ["all go once it is not", everyTen, { answer: (at) => ({ isBusy: at < 20 }) }, [0, 20, 30, 40]],
  ["a change goes at once", [0, 10], { beatAt: (at) => ({ ...beat, isRunning: at > 0 }) }, [0, 10]],
  ["all go during a drain", everyTen, knowing({ drain: { name: "b" } }), everyTen],
  ["all go while a question is open", everyTen, knowing({ inquiries: [{}] }), everyTen],
  ["all go during a change of members", everyTen, knowing({ leaseHolder: "b" }), everyTen],
  ["none is left out after other news", [0, 10], { knownAt: () => ({ ...quiet }) }, [0, 10]],
  ["none is left out after a slow turn", [0, 13], {}, [0, 13]],
  ["all go under a short --dead-after", [0, 3, 6], { deadAfter: 30_000 }, [0, 3, 6]],
  ["a spare goes before a slow turn is late", [0, 10, 26], {}, [0, 22.5, 26]],
  [
    "a spare follows one that is lost",
    [0, 10, 20],
    { answer: (at) => (at === 20 ? new Promise(() => {}) : { isBusy: true }) },
    [0, 20, 22.5],
  ],
])("while the service is busy with pulses, %s", async ([, turns, options, expected]) => {
  expect(await pulseTimes(turns, options)).toEqual(expected);
});
