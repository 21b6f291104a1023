import { type handleUnaryCall, type Metadata, type StatusObject, status } from "@grpc/grpc-js";
import type { RefusalCode } from "../../discovery/refusal.ts";
import type { Caller } from "../../fleet/keyring.ts";
import { bearerKey, lastItem, pickSource } from "../caller.ts";
import { toRefusal } from "../failures.ts";
import type { Service } from "../service.ts";

// etcd's client retries by itself only on UNAVAILABLE, so nothing else may use it.
const statuses: Partial<Record<RefusalCode, status>> = {
  "invalid-request": status.INVALID_ARGUMENT,
  "invalid-value": status.INVALID_ARGUMENT,
  "token-not-found": status.NOT_FOUND,
  "token-gone": status.NOT_FOUND,
  "too-many-entries": status.RESOURCE_EXHAUSTED,
  "rate-limited": status.RESOURCE_EXHAUSTED,
  unauthorized: status.PERMISSION_DENIED,
  unavailable: status.UNAVAILABLE,
};

/** Anything thrown, as a gRPC status. etcd logs the details, so they hold the fix. */
export function toStatus(error: unknown, service: Service): Pick<StatusObject, "code" | "details"> {
  const { code, message } = toRefusal(error, service);
  const hint =
    code === "unauthorized" ? ". With etcdctl, give --user admin:ADMIN_KEY or --user TEAM:KEY" : "";
  return { code: statuses[code] ?? status.FAILED_PRECONDITION, details: message + hint };
}

/** What a client sends in place of a key after a login that grants nothing. */
export const anonymousLogin = "anonymous";

/** Who made a call. */
export function callerOf(
  call: { metadata: Metadata; getPeer(): string },
  { settings: { trustProxy } }: Service,
): Caller {
  const header = (name: string): string | undefined =>
    call.metadata.get(name).join(",") || undefined;
  const reported = trustProxy === undefined ? undefined : lastItem(header(trustProxy));
  const address = call
    .getPeer()
    .replace(/:\d+$/, "")
    .replace(/^\[|\]$/g, "");
  const key = bearerKey(header("authorization")) ?? header("token");
  return { source: pickSource(reported, address), key: key === anonymousLogin ? undefined : key };
}

/** Makes a gRPC handler of a function that answers or throws. */
export function unary<Request>(
  service: Service,
  method: string,
  answer: (
    service: Service,
    request: Request,
    caller: Caller,
    call: { getPeer(): string; getHost(): string },
  ) => Promise<object>,
): handleUnaryCall<Request, object> {
  return async (call, respond) => {
    try {
      respond(null, await answer(service, call.request, callerOf(call, service), call));
      service.metrics.countRequest("grpc", method, status.OK);
    } catch (error) {
      const failure = toStatus(error, service);
      respond(failure);
      service.metrics.countRequest("grpc", method, failure.code);
    }
  };
}
