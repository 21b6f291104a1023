import { requireMatch } from "../../discovery/entries/conditions.ts";
import type { Written } from "../../discovery/entries/history.ts";
import { removalCommand } from "../../discovery/entries/removal-command.ts";
import { urlOf } from "../../discovery/paths.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { parseSize } from "../../discovery/size.ts";
import {
  entriesForEtcd,
  isHidden,
  listedEntries,
  requireLive,
  requireToken,
  type Token,
} from "../../discovery/token.ts";
import { baseUrlOf, callerOf, keyHeader } from "../caller.ts";
import { allows, type Exchange, send } from "../exchange.ts";
import { refusalHeaders, toRefusal } from "../failures.ts";
import { readFields } from "../form.ts";
import {
  directoryNode,
  entryNode,
  type KeyNode,
  ProtocolError,
  renderAnswer,
  renderError,
  renderEvent,
  sizeNode,
  translateRefusal,
} from "./answers.ts";
import { protocolHeaders, serveWatch } from "./long-poll.ts";
import { type KeyOptions, readOptions } from "./options.ts";
import { spellingsOf } from "./spellings.ts";
import { findTarget, type Target } from "./target.ts";

const sizeKey = "_config/size";

function keyPathOf({ root, key }: Target): string {
  return key === "" ? root : `${root}/${key}`;
}

function methodsOf({ key, isKeysPath }: Target): string[] {
  if (key === sizeKey) return isKeysPath ? ["GET", "HEAD", "PUT"] : ["GET", "HEAD"];
  return key === "" || key === "_config"
    ? ["GET", "HEAD", "PUT"]
    : ["GET", "HEAD", "PUT", "DELETE"];
}

function read({ request, response, service }: Exchange, target: Target, options: KeyOptions): void {
  const { registry, settings, stopping } = service;
  const { root, key } = target;
  // etcd retries this read, while it would exit if the stop cut off its next step.
  if (options.isFromEtcd && stopping.aborted)
    throw new Refusal("unavailable", "the service is stopping");
  const token = requireLive(target.token);
  const isEtcdListing = key === "" && options.isFromEtcd;
  registry.noteRead(token, isEtcdListing ? callerOf(request, settings).source : undefined);
  let node: KeyNode;
  if (key === "") {
    const entries = isEtcdListing ? entriesForEtcd(token, registry.moment()) : listedEntries(token);
    const nodes = entries.map((entry) => entryNode(root, entry));
    node = directoryNode(
      root,
      token,
      options.sorted ? nodes.sort((a, b) => (a.key < b.key ? -1 : 1)) : nodes,
    );
  } else if (key === sizeKey) node = sizeNode(root, token);
  else if (key === "_config")
    node = directoryNode(keyPathOf(target), token, [sizeNode(root, token)]);
  else node = entryNode(root, requireMatch(token.entries.find((entry) => entry.key === key)));
  send(response, 200, renderAnswer("get", node), protocolHeaders(token.revision));
}

function watch(exchange: Exchange, target: Target, options: KeyOptions): Promise<void> | void {
  const token = requireToken(target.token);
  const from = options.waitIndex ?? token.revision + 1;
  if (target.key === sizeKey && from <= token.sizeRevision) {
    const body = renderAnswer("create", sizeNode(target.root, requireLive(token)));
    return send(exchange.response, 200, body, protocolHeaders(token.revision));
  }
  exchange.service.registry.noteRead(token);
  const key = target.key === "" && options.recursive ? undefined : target.key;
  return serveWatch(exchange, token, target.root, { key, from });
}

async function writeSize(
  { request, response, service }: Exchange,
  target: Target,
  options: KeyOptions,
): Promise<void> {
  const { prevExist, prevValue, prevIndex } = options.conditions;
  if (target.id === "/" || target.id.split("/").includes("_config")) {
    throw new Refusal("invalid-request", "name the token: PUT /v2/keys/PREFIX/NAME/_config/size");
  }
  const size = parseSize(options.value);
  if (prevExist || prevValue !== undefined || prevIndex !== undefined) {
    const { size: current, sizeRevision } = requireLive(target.token);
    requireMatch({ value: String(current), revision: sizeRevision }, options.conditions);
  }
  const { token, key } = await service.mint.writeSize(
    target.id,
    size,
    callerOf(request, service.settings),
  );
  if (key === undefined && prevExist === false) throw new Refusal("key-exists", "the token exists");
  const node = sizeNode(target.root, token);
  const body = renderAnswer(prevExist === false ? "create" : "set", node, key ? undefined : node);
  const headers = { ...protocolHeaders(token.revision), ...keyHeader(key) };
  send(response, key ? 201 : 200, body, headers);
}

/** The token's URL, for a message. A bad Host header must not replace the refusal that it is part of. */
function tokenUrlFor({ request, service }: Exchange, token: Token): string {
  try {
    return urlOf(token, baseUrlOf(request, service.settings));
  } catch {
    return urlOf(token, "http://HOST");
  }
}

async function write(exchange: Exchange, target: Target, options: KeyOptions): Promise<void> {
  const { request, response, service } = exchange;
  const { id, key, root } = target;
  const token = requireLive(target.token);
  if (key === "" || key === "_config")
    throw new ProtocolError([403, 102, "Not a file"], keyPathOf(target));
  if (key.includes("/") || (options.dir && request.method === "PUT")) {
    throw new Refusal("invalid-request", "a token holds no directories: write to TOKEN/KEY");
  }
  const caller = callerOf(request, service.settings);
  const change = { key, source: caller.source, ...options.conditions };
  const { entry, previous, revision }: Written =
    request.method === "DELETE"
      ? await service.operator.deleteEntry(id, caller, change)
      : await service.registry.put(id, {
          value: options.value,
          protocol: "v2",
          spellings: { [Symbol.iterator]: () => spellingsOf(exchange, id) },
          sightings: service.attendance.of(id),
          removal: (other) => removalCommand(tokenUrlFor(exchange, token), other.key).code,
          ...change,
        });
  if (entry.action === "create" && !token.founding && !isHidden(key))
    service.attendance.noteRegistration(id, change.source, entry.revision);
  send(
    response,
    previous ? 200 : 201,
    renderEvent(root, entry, previous),
    protocolHeaders(revision),
  );
}

/** The v2 protocol, at `/TOKEN/...` and `/v2/keys/...`. */
export async function serveKeys(exchange: Exchange): Promise<void> {
  const { request, response, service, path, query } = exchange;
  let target: Target | undefined;
  let index = 0;
  try {
    const options = readOptions(await readFields(request, query), request.method);
    target = await findTarget(path, service.registry.store);
    index = target.token?.revision ?? 0;
    if (!allows(exchange, methodsOf(target))) return;
    if (options.wait) {
      const watching = watch(exchange, target, options);
      // A watch reads its token again, and a heavy one is not held until that has its turn.
      target = { ...target, token: undefined };
      await watching;
    } else if (request.method === "GET" || request.method === "HEAD")
      read(exchange, target, options);
    else await (target.key === sizeKey ? writeSize : write)(exchange, target, options);
  } catch (thrown) {
    const refusal = thrown instanceof ProtocolError ? undefined : toRefusal(thrown, service);
    // Nodes that are turned away now rest before they watch again.
    if (refusal?.code === "unavailable" && refusal.cause !== undefined)
      service.attendance.loseSight();
    const error = refusal
      ? translateRefusal(refusal, target ? keyPathOf(target) : path)
      : (thrown as ProtocolError);
    const headers = { ...protocolHeaders(index), ...(refusal && refusalHeaders(refusal)) };
    send(response, error.kind[0], renderError(error, index), headers);
  }
}
