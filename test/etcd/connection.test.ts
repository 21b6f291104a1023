import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { EtcdClient } from "../../src/etcd/live/client.ts";

async function frozenServer(scheme) {
  const sockets = [];
  const server = createServer((socket) => sockets.push(socket.on("error", () => {}).resume()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return {
    url: `${scheme}://127.0.0.1:${server.address().port}`,
    open: () => sockets.map((socket) => !socket.closed),
  };
}

const status = (url, timeout) => EtcdClient.use(url, { timeout }, (client) => client.status());

test.each(["https", "http"])(
  "an %s handshake that a frozen etcd never answers is given up with its call",
  async (scheme) => {
    const { url, open } = await frozenServer(scheme);
    await expect(status(url, 1000)).rejects.toThrow(/Deadline/);
    await expect.poll(open).toEqual([false]);
  },
);

test("giving up leaves another call's connection to the same port alone", async () => {
  const { url, open } = await frozenServer("https");
  const stop = new AbortController();
  const patient = EtcdClient.use(url, { timeout: 1000 }, (client) =>
    client.streamSnapshot(stop.signal).next(),
  );
  await expect.poll(open).toEqual([true]);
  await expect(status(url, 1000)).rejects.toThrow(/Deadline/);
  await expect.poll(open).toEqual([true, false]);
  stop.abort();
  await expect(patient).rejects.toThrow(/Cancelled/);
  await expect.poll(open).toEqual([false, false]);
});
