import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { PulseSender } from "../../src/agent/report/pulse-sender.ts";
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
