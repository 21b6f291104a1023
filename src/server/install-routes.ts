import { setMaxListeners } from "node:events";
import { createReadStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { createGzip } from "node:zlib";
import { type Download, Downloads } from "../program/downloads.ts";
import { type Architecture, architectures, executableName } from "../program/executable.ts";
import { ownPath, readOwnFile } from "../program/own-files.ts";
import { quote, sh } from "../text/shell.ts";
import { baseUrlOf } from "./caller.ts";
import { allows, type Exchange, sendText } from "./exchange.ts";
import type { Service } from "./service.ts";

/** All downloads together get this many bytes a second, in pieces, so that they take little of the event loop. */
const pace = { bytesPerSecond: 64 * 1024 * 1024, piece: 128 * 1024 } as const;
/** Compressing takes seconds, so a file without a gzip beside it is only wrapped as one. */
const uncompressed = { level: 0, memLevel: 1, windowBits: 9, chunkSize: pace.piece } as const;

function whyNone(architecture: string): string {
  return architecture === process.arch
    ? "It has no executable of its own build: its log says how to make one."
    : "Its operator can add one with --downloads.";
}

function scriptFor(baseUrl: string, all: readonly Download[]): string {
  const lines = all.map(({ architecture, sha256 }) =>
    [executableName(architecture), sha256, ...architectures[architecture].unames].join(" "),
  );
  const values: Record<string, string> = {
    SERVICE: baseUrl,
    WHY_NONE: whyNone(
      all.some(({ architecture }) => architecture === process.arch) ? "" : process.arch,
    ),
  };
  return readOwnFile("public/install.sh").replace(/@(\w+)@/g, (_, name: string) =>
    name === "EXECUTABLES" ? `'${lines.join("\n")}'` : quote(values[name] ?? ""),
  );
}

/** Hands out the executables from disk, a piece at a time. */
class Installer {
  #downloads: Downloads | undefined;
  /** When the next piece of any download may go. */
  #nextPieceAt = 0;

  #downloadsOf({ settings, log }: Service): Downloads {
    this.#downloads ??= new Downloads(settings.downloads, (path, cause) => {
      const isOwn = path === ownPath("build/muster");
      const run = isOwn
        ? sh`${process.execPath} ${ownPath("dist/program/pack.js")}`.code
        : undefined;
      log.error({ path, cause, run }, "cannot hand out the executable");
    });
    return this.#downloads;
  }

  async *#pieces(path: string): AsyncGenerator<Buffer> {
    for await (const piece of createReadStream(path, { highWaterMark: pace.piece })) {
      const now = performance.now();
      this.#nextPieceAt =
        Math.max(this.#nextPieceAt, now) + (1000 * pace.piece) / pace.bytesPerSecond;
      await sleep(this.#nextPieceAt - now);
      yield piece;
    }
  }

  async serveScript(exchange: Exchange): Promise<void> {
    const { request, response, service } = exchange;
    if (!allows(exchange, ["GET", "HEAD"])) return;
    const baseUrl = baseUrlOf(request, service.settings);
    sendText(response, 200, scriptFor(baseUrl, await this.#downloadsOf(service).list()));
  }

  async serveExecutable(exchange: Exchange, architecture: Architecture): Promise<void> {
    const { request, response, service } = exchange;
    if (!allows(exchange, ["GET", "HEAD"])) return;
    const download = await this.#downloadsOf(service).find(architecture);
    if (service.stopping.aborted) return sendText(response, 503, "stopping\n");
    if (!download) {
      const text = `this service has no executable for ${architecture}. ${whyNone(architecture)}\n`;
      return sendText(response, 404, text);
    }
    const { path, gzip } = download;
    response.writeHead(200, {
      "Content-Type": "application/gzip",
      ...(gzip && { "Content-Length": gzip.size }),
      "Cache-Control": "no-store",
    });
    if (request.method === "HEAD") return void response.end();
    // Each download listens, and Node would take more than ten for a leak.
    setMaxListeners(0, service.stopping);
    const until = { signal: service.stopping };
    const sending = gzip
      ? pipeline(this.#pieces(gzip.path), response, until)
      : pipeline(this.#pieces(path), createGzip(uncompressed), response, until);
    // A client that goes away is no fault of the service's.
    await sending.catch(() => {});
  }
}

/** `/install.sh`, and the executables that it fetches, by path. */
export function installRoutes(): Map<string, (exchange: Exchange) => Promise<void>> {
  const installer = new Installer();
  return new Map([
    ["install.sh", (exchange) => installer.serveScript(exchange)],
    ...(Object.keys(architectures) as Architecture[]).map(
      (name): [string, (exchange: Exchange) => Promise<void>] => [
        `downloads/${executableName(name)}.gz`,
        (exchange) => installer.serveExecutable(exchange, name),
      ],
    ),
  ]);
}
