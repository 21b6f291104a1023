import type { IncomingMessage } from "node:http";
import { LRUCache } from "lru-cache";
import { heartbeatSchema, shortBeatSchema } from "../../api/agent-requests.ts";
import { viewLiveness } from "../../api/show-liveness.ts";
import { type Pulse, type ShortBeat, shortenBeat, withPulses } from "../../cluster/agents/pulse.ts";
import type { TokenAndCluster } from "../../cluster/cluster.ts";
import { limits } from "../../discovery/limits.ts";
import { idsMeantBy } from "../../discovery/paths.ts";
import { requireToken } from "../../discovery/token.ts";
import { baseUrlOf } from "../caller.ts";
import { type Exchange, send } from "../exchange.ts";
import { toRefusal } from "../failures.ts";
import { decodeEscapes, readBody } from "../form.ts";
import type { Service } from "../service.ts";
import { showAt } from "./routing.ts";

/** A token at one stamp, and the part of its answer that stays as it is: JSON without the closing brace. */
interface Prepared {
  stamp: string | undefined;
  baseUrl: string;
  records: TokenAndCluster;
  opening: string;
}

const preparedBytes = 32 * 1024 * 1024;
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

/** Answers the heartbeats that are pulses, which are most of a fleet's requests. The API's routes take the rest, and word every error. */
export class RepeatedHeartbeats {
  readonly #service: Service;
  readonly #prepared = new LRUCache<string, Prepared>({
    maxSize: preparedBytes,
    sizeCalculation: ({ opening }) => opening.length,
  });

  constructor(service: Service) {
    this.#service = service;
  }

  /** Resolves to whether it has answered. `reference` and `route` are the path's last segments. */
  async serve(exchange: Exchange, reference: string, route: string): Promise<boolean> {
    const { "content-type": type, "content-length": length } = exchange.request.headers;
    const isJson = type?.split(";")[0] === "application/json";
    if (!isJson || !(Number(length) <= limits.rosterBodyBytes)) return false;
    const body = await readBody(exchange.request, limits.rosterBodyBytes);
    // Where the API's adapter looks for a body that has been read.
    (exchange.request as IncomingMessage & { rawBody?: Buffer }).rawBody = body;
    const beat = parseBeat(body, route);
    if (!beat) return false;
    return this.#answer(exchange, reference, beat).catch((error: unknown) => {
      toRefusal(error, this.#service);
      return false;
    });
  }

  async #answer(
    { request, response }: Exchange,
    reference: string,
    beat: ShortBeat,
  ): Promise<boolean> {
    const { registry, settings } = this.#service;
    const baseUrl = baseUrlOf(request, settings);
    const [id = ""] = idsMeantBy(decodeEscapes(reference));
    const taken = await registry.takePulse(id, beat);
    if (!taken) return false;
    const { stamp, pulses } = taken;
    if (pulses) send(response, 200, await this.#render(id, baseUrl, stamp, pulses), headers);
    else response.writeHead(204).end();
    return true;
  }

  async #render(id: string, baseUrl: string, stamp: string, pulses: Pulse[]): Promise<string> {
    const { registry } = this.#service;
    const known = this.#prepared.get(id);
    const { records, opening } =
      known?.stamp === stamp && known.baseUrl === baseUrl
        ? known
        : await this.#prepare(id, baseUrl);
    const liveness = viewLiveness(
      { ...records, cluster: withPulses(records.cluster, pulses) },
      registry.moment(),
    );
    return `${opening},${JSON.stringify(liveness).slice(1)}`;
  }

  async #prepare(id: string, baseUrl: string): Promise<Prepared> {
    const records = requireToken(await this.#service.registry.store.get(id));
    const { token, cluster } = records;
    const stamp = cluster.unchanged?.stamp;
    const { health, roster, agents, marks, ...steady } = showAt(this.#service, baseUrl, records);
    const opening = JSON.stringify({ ...steady, refusal: null, stamp }).slice(0, -1);
    const prepared = {
      stamp,
      baseUrl,
      opening,
      records: { token: { ...token, timeline: [], past: [], ancestors: [] }, cluster },
    };
    this.#prepared.set(id, prepared);
    return prepared;
  }
}
