import * as z from "zod";
import type { Access } from "../etcd/live/access.ts";
import { describeFailure } from "../etcd/live/failure.ts";
import { type Answer, type RequestOptions, request } from "../etcd/live/request.ts";

/** Where a request has the keys that derive from a cluster's secrets, joined by a comma. */
export const agentKeyHeader = "x-muster-agent-key";

/** On the answer to a pulse: the service would like only every other one. */
export const busyHeader = "x-muster-busy";

/** The service refused, or is no Muster (`not-muster`), or could not be reached (`unreachable`). */
export class ServiceError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** Whether an error is the service's, with one of these codes. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof ServiceError && codes.includes(error.code);
}

/** Whether the service could not answer, and may be back soon. */
export function isAway(error: unknown): boolean {
  return hasCode(error, "unreachable", "unavailable");
}

/** How to reach a token's service: it may be signed by the cluster's authority or by a public one. */
export function accessForService({ ca, service, insecure, timeout }: Access): Access {
  return {
    ca: service ? service.ca : ca,
    service,
    trustsSystem: true,
    insecure,
    timeout: Math.max(timeout, 5000),
  };
}

/** The JSON in an answer, if it has this shape. */
export function parseAnswer<Shape>({ text }: Answer, schema: z.ZodType<Shape>): Shape | undefined {
  try {
    // Compiling a schema costs more than the few answers that a client reads.
    return schema.parse(text === "" ? undefined : JSON.parse(text), { jitless: true });
  } catch {
    return undefined;
  }
}

const problemSchema = z.object({ code: z.string(), detail: z.string() });

/** A Muster service's JSON API. */
export class ServiceClient {
  readonly baseUrl: string;
  readonly #access: Access;
  readonly #key: string | undefined;

  constructor(baseUrl: string, access: Access, key?: string) {
    this.baseUrl = baseUrl;
    this.#access = access;
    this.#key = key;
  }

  /** Calls a route below `/api/v1`, and checks the answer's shape. A 204 counts as `{}`, or as `{ isBusy: true }`. */
  async call<Shape>(
    method: NonNullable<RequestOptions["method"]>,
    path: string,
    schema: z.ZodType<Shape>,
    body?: object,
    { keepAlive = false }: Pick<RequestOptions, "keepAlive"> = {},
  ): Promise<Shape> {
    const agentKeys = this.#access.service?.agentKeys ?? [];
    const options: RequestOptions = {
      method,
      keepAlive,
      headers: {
        ...(this.#key ? { Authorization: `Bearer ${this.#key}` } : {}),
        ...(agentKeys.length > 0 ? { [agentKeyHeader]: agentKeys.join() } : {}),
        ...(body ? { "Content-Type": "application/json" } : {}),
      },
      ...(body ? { body: JSON.stringify(body) } : {}),
    };
    const { baseUrl } = this;
    const answer = await request(`${baseUrl}/api/v1${path}`, this.#access, options).catch(
      (error: unknown) => {
        throw new ServiceError("unreachable", `cannot reach ${baseUrl}: ${describeFailure(error)}`);
      },
    );
    const noNews = busyHeader in answer.headers ? '{"isBusy":true}' : "{}";
    const content = answer.status === 204 ? { ...answer, text: noNews } : answer;
    const parsed = answer.status < 300 ? parseAnswer(content, schema) : undefined;
    if (parsed !== undefined) return parsed;
    const problem = parseAnswer(answer, problemSchema);
    if (problem) throw new ServiceError(problem.code, problem.detail);
    const answered = `${baseUrl} answered ${answer.status}`;
    if (answer.status >= 500) throw new ServiceError("unreachable", answered);
    throw new ServiceError("not-muster", `${answered}, and not as a Muster service does`);
  }
}
