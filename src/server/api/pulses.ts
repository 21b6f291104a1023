import type { IncomingMessage } from "node:http";
import { type ShortBeat, shortenBeat } from "../../cluster/agents/pulse.ts";
import { heartbeatSchema, shortBeatSchema } from "../../cluster/agents/requests.ts";
import { limits } from "../../discovery/limits.ts";
import { idsMeantBy } from "../../discovery/paths.ts";
import { requireToken } from "../../discovery/token.ts";
import { baseUrlOf } from "../caller.ts";
import { type Exchange, send } from "../exchange.ts";
import { toRefusal } from "../failures.ts";
import { decodeEscapes, readBody } from "../form.ts";
import { show } from "./routing.ts";

const headers = { "Content-Type": "application/json", "X-Content-Type-Options": "nosniff" };

function parseBeat(body: Buffer, route: string): ShortBeat | undefined {
  try {
    const json: unknown = JSON.parse(body.toString());
    if (route === "pulse") return shortBeatSchema.parse(json);
    const beat = heartbeatSchema.parse(json);
    return beat.register === undefined ? shortenBeat(beat) : undefined;
  } catch {
    return undefined;
  }
}

async function answer(
  { request, response, service }: Exchange,
  reference: string,
  beat: ShortBeat,
): Promise<boolean> {
  const { registry, settings } = service;
  const baseUrl = baseUrlOf(request, settings);
  const [id = ""] = idsMeantBy(decodeEscapes(reference));
  const stamp = await registry.takePulse(id, beat);
  if (stamp === undefined) return false;
  if (stamp === beat.knownStamp) response.writeHead(204).end();
  else {
    const records = requireToken(await registry.store.get(id));
    const shown = {
      ...show(service, baseUrl, records),
      refusal: null,
      stamp: records.cluster.unchanged?.stamp,
    };
    send(response, 200, JSON.stringify(shown), headers);
  }
  return true;
}

/**
 * Answers a heartbeat that is a pulse, as most of a fleet's requests are, and resolves to whether it has. The API's
 * routes take the rest, and word every error. `reference` and `route` are the path's last segments.
 */
export async function servePulse(
  exchange: Exchange,
  reference: string,
  route: string,
): Promise<boolean> {
  const { request, service } = exchange;
  const { "content-type": type, "content-length": length } = request.headers;
  const isJson = type?.split(";")[0] === "application/json";
  if (!isJson || !(Number(length) <= limits.rosterBodyBytes)) return false;
  const body = await readBody(request, limits.rosterBodyBytes);
  // Where the API's adapter looks for a body that has been read.
  (request as IncomingMessage & { rawBody?: Buffer }).rawBody = body;
  const beat = parseBeat(body, route);
  if (!beat) return false;
  return answer(exchange, reference, beat).catch((error: unknown) => {
    toRefusal(error, service);
    return false;
  });
}
