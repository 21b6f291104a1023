import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createBareServer } from "node:net";
import { Readable } from "node:stream";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { classifyFailure } from "../../src/etcd/live/failure.ts";
import { request } from "../../src/etcd/live/request.ts";
import { freePort } from "../support/scratch.ts";

afterEach(() => void vi.unstubAllEnvs());

async function listen(server, scheme = "http") {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { url: `${scheme}://127.0.0.1:${server.address().port}`, sockets };
}

const patient = { timeout: 20_000 };

describe.each([false, true])("with keepAlive %s", (keepAlive) => {
  const failureAt = (url, access) => request(url, access, { keepAlive }).catch((error) => error);

  test.each([
    ["before its answer", "http", ""],
    ["in its TLS handshake", "https", ""],
    ["in its body", "http", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"],
  ])("a server that falls silent %s is hung, and is let go", async (_, scheme, words) => {
    const server = createBareServer((socket) => socket.on("data", () => socket.write(words)));
    const { url, sockets } = await listen(server, scheme);
    expect(classifyFailure(await failureAt(url, { timeout: 700 }))).toBe("hung");
    // A pool may have connected anew, for the next request.
    const asked = () => sockets.filter((socket) => !keepAlive || socket.bytesRead > 0);
    await expect.poll(() => asked().every((socket) => socket.closed)).toBe(true);
  });

  test.each([
    ["hangs up", (socket) => socket.end()],
    ["resets", (socket) => socket.once("data", () => socket.resetAndDestroy())],
    ["speaks no HTTP", (socket) => socket.end("SSH-2.0\r\n")],
  ])("a server that %s has rejected the request", async (_, greet) => {
    for (const scheme of ["http", "https"]) {
      const { url } = await listen(createBareServer(greet), scheme);
      expect(classifyFailure(await failureAt(url, patient))).toBe("rejected");
    }
  });

  test("a closed port refuses", async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    expect(await failureAt(url, patient)).toMatchObject({ code: "ECONNREFUSED" });
  });

  test("it takes no proxy, follows no redirect, and sends a URL's password", async () => {
    const proxy = await listen(createServer((_, response) => response.end()));
    for (const name of ["http_proxy", "HTTP_PROXY"]) vi.stubEnv(name, proxy.url);
    const { url, sockets } = await listen(
      createServer(({ headers }, response) =>
        response.writeHead(302, { Location: proxy.url }).end(headers.authorization),
      ),
    );
    for (let count = 0; count < 6; count++)
      expect(await request(url.replace("//", "//me:a%40b@"), patient, { keepAlive })).toMatchObject(
        {
          status: 302,
          text: `Basic ${btoa("me:a@b")}`,
        },
      );
    expect(proxy.sockets).toEqual([]);
    expect(sockets.length < 6).toBe(keepAlive);
  });
});

test("an answer of more than 64 MiB is cut off", async () => {
  const pieces = Array(65).fill(Buffer.alloc(1024 * 1024));
  const { url } = await listen(createServer((_, response) => Readable.from(pieces).pipe(response)));
  await expect(request(url, patient)).rejects.toThrow(/max size/);
});
