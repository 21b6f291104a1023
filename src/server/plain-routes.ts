import { urlOf } from "../discovery/paths.ts";
import { readOwnFile } from "../program/own-files.ts";
import { baseUrlOf, callerOf, keyHeader } from "./caller.ts";
import { allows, type Exchange, send, sendText } from "./exchange.ts";
import { readFields, readSize } from "./form.ts";

/** `/new`: a token's URL with no newline, so that `$(curl ...)` and `curl > file` agree. */
export async function serveNew(exchange: Exchange): Promise<void> {
  const { request, response, service, query } = exchange;
  if (!allows(exchange, ["GET", "PUT", "POST", "HEAD"])) return;
  const size = readSize(await readFields(request, query));
  const baseUrl = baseUrlOf(request, service.settings);
  if (request.method === "HEAD") return sendText(response, 200, "");
  const { token, key } = await service.mint.create({ size }, callerOf(request, service.settings));
  sendText(response, 200, urlOf(token, baseUrl), keyHeader(key));
}

/** `/health`: OK while the store takes writes and the service is not stopping. */
export async function serveHealth({ response, service }: Exchange): Promise<void> {
  if (service.stopping.aborted) return sendText(response, 503, "stopping");
  await service.registry.store.check();
  sendText(response, 200, "OK");
}

/** `/robots.txt` */
export async function serveRobots({ response }: Exchange): Promise<void> {
  sendText(response, 200, "User-agent: *\nDisallow: /");
}

/** `/metrics` */
export async function serveMetrics({ response, service }: Exchange): Promise<void> {
  const { type, text } = await service.metrics.render();
  send(response, 200, text, { "Content-Type": type });
}

/** `/check.sh` */
export async function serveCheckScript({ response }: Exchange): Promise<void> {
  sendText(response, 200, readOwnFile("public/check.sh"));
}
