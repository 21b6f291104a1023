import type { ServerResponse } from "node:http";
import { versionBefore } from "../../discovery/entries/history.ts";
import { Refusal } from "../../discovery/refusal.ts";
import type { Entry, Token } from "../../discovery/token.ts";
import { answerWatch, type WatchQuery } from "../../discovery/watch.ts";
import type { WatchEnd } from "../../service/attendance.ts";
import type { Registry } from "../../service/registry.ts";
import type { Watcher } from "../../service/watchers.ts";
import { callerOf } from "../caller.ts";
import { type Exchange, send } from "../exchange.ts";
import { renderEvent } from "./answers.ts";

/** The headers of every v2 answer. */
export function protocolHeaders(index: number): Record<string, string | number> {
  return { "Content-Type": "application/json", "X-Etcd-Index": index };
}

function renderWatched(root: string, token: Token, event: Entry): string {
  return renderEvent(root, event, versionBefore(token, event));
}

/** The address of a watcher that may be a node waiting for the token to fill. */
function waitingNodeOf(
  { request, service }: Exchange,
  { founding }: Token,
  { key }: WatchQuery,
): string | undefined {
  return founding || key !== undefined ? undefined : callerOf(request, service.settings).source;
}

/**
 * A watch that has to wait. It ends with an event or with an empty body, on which etcd polls again
 * at once and is told whatever else there is to tell. White space would make it exit.
 */
class LongPoll implements Watcher {
  readonly #response: ServerResponse;
  readonly #registry: Registry;
  readonly #id: string;
  readonly #root: string;
  readonly #query: WatchQuery;
  readonly #timer: NodeJS.Timeout;
  readonly #noteEnd: ((end: WatchEnd) => void) | undefined;

  constructor(exchange: Exchange, token: Token, root: string, query: WatchQuery) {
    const { response, service } = exchange;
    const { id } = token;
    const source = waitingNodeOf(exchange, token, query);
    this.#noteEnd = source === undefined ? undefined : service.attendance.noteWatch(id, source);
    this.#response = response;
    this.#registry = service.registry;
    this.#id = id;
    this.#root = root;
    this.#query = query;
    this.#timer = setTimeout(() => this.onStop(), service.settings.pollTimeout);
    // Also fires after an error answer, which is what clears the timer of a refused watch.
    response.on("close", () => this.#end("", response.writableEnded ? "answered" : "hung-up"));
  }

  onChange(token: Token | undefined): void {
    const answer = token && answerWatch(token, this.#query, this.#registry.moment());
    if (token && answer?.kind === "wait") this.#begin(token);
    else if (token && answer?.kind === "event") {
      this.#begin(token);
      this.#end(renderWatched(this.#root, token, answer.event));
    } else this.#end("");
  }

  onStop(): void {
    this.#end("");
  }

  #begin(token: Token): void {
    if (this.#response.headersSent) return;
    this.#response.writeHead(200, {
      "Cache-Control": "no-store",
      ...protocolHeaders(token.revision),
    });
    this.#response.flushHeaders();
  }

  #end(body: string, how: WatchEnd = "answered"): void {
    this.#noteEnd?.(how);
    clearTimeout(this.#timer);
    this.#registry.watchers.remove(this.#id, this);
    if (!this.#response.writableEnded) this.#response.end(body);
  }
}

/** Answers `wait=true`, now if history allows it, and otherwise when something happens. */
export async function serveWatch(
  exchange: Exchange,
  token: Token,
  root: string,
  query: WatchQuery,
): Promise<void> {
  const { request, response, service } = exchange;
  const answer = answerWatch(token, query, service.registry.moment());
  const refuse = (refusal: Refusal): Refusal => {
    const source = waitingNodeOf(exchange, token, query);
    if (source !== undefined)
      service.attendance.noteRefusal(token.id, source, refusal.code === "unavailable");
    return refusal;
  };
  switch (answer.kind) {
    case "event":
      return send(
        response,
        200,
        renderWatched(root, token, answer.event),
        protocolHeaders(token.revision),
      );
    case "refuse":
      throw refuse(answer.refusal);
    case "reread":
      // Only a 5xx makes a waiting etcd forget what it has counted.
      throw refuse(
        new Refusal(
          "unavailable",
          "an entry was deleted or changed since this index: read the list again",
        ),
      );
    case "wait":
      if (service.stopping.aborted) throw new Refusal("unavailable", "the service is stopping");
      if (request.socket.destroyed) return;
      return service.registry.watch(token.id, new LongPoll(exchange, token, root, query));
  }
}
