import { isIP } from "node:net";
import { checkServerIdentity } from "node:tls";
import {
  type ChannelOptions,
  Client,
  credentials,
  Metadata,
  type ServiceError,
} from "@grpc/grpc-js";
import type { MethodDefinition } from "@grpc/proto-loader";
import { type ServiceName, serviceDefinition } from "../grpc.ts";
import { bareHost } from "../urls.ts";
import type { Access } from "./access.ts";
import { OwnedSockets } from "./sockets.ts";
import { secureContextOf } from "./trust.ts";

type Method = MethodDefinition<object, object>;

/** The first arguments of a call: the method's path, and how to write and read its messages. */
function methodOf(
  service: ServiceName,
  name: string,
): [string, Method["requestSerialize"], Method["responseDeserialize"]] {
  const method = serviceDefinition(service)[name];
  if (!method) throw new Error(`${service}.${name} is not in etcd.proto`);
  return [method.path, method.requestSerialize, method.responseDeserialize];
}

function clientOf(url: string, access: Access, options: ChannelOptions): Client {
  const { protocol, hostname, port } = new URL(url);
  const host = bareHost(hostname);
  const isTls = protocol === "https:";
  const security = isTls
    ? credentials.createFromSecureContext(secureContextOf(access), {
        rejectUnauthorized: !access.insecure,
        checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate),
      })
    : credentials.createInsecure();
  return new Client(`dns:${hostname}:${port || (isTls ? 443 : 80)}`, security, {
    // grpc-js would send an IP address as the TLS server name, which Node rejects.
    ...(isTls && isIP(host) ? { "grpc.ssl_target_name_override": "localhost" } : {}),
    "grpc.enable_http_proxy": 0,
    "grpc.service_config_disable_resolution": 1,
    // A shared connection would remember that the node was down, and back off.
    "grpc.use_local_subchannel_pool": 1,
    // The usual 64 KiB would slow a snapshot down.
    "grpc-node.flow_control_window": 1024 * 1024,
    ...options,
  });
}

/** A gRPC connection to one client port. It connects and logs in at the first call. */
export class Connection {
  readonly #client: Client;
  readonly #access: Access;
  readonly #sockets = new OwnedSockets();
  #login: Promise<Metadata> | undefined;

  constructor(url: string, access: Access, options: ChannelOptions = {}) {
    this.#client = clientOf(url, access, options);
    this.#access = access;
  }

  async call<Answer>(service: ServiceName, method: string, request: object = {}): Promise<Answer> {
    this.#login ??= this.#logIn();
    return this.#send(service, method, request, await this.#login);
  }

  /** A call with many answers. It has no time-out but the signal. */
  async *stream<Answer>(
    service: ServiceName,
    method: string,
    signal: AbortSignal,
    request: object = {},
  ): AsyncGenerator<Answer> {
    this.#login ??= this.#logIn();
    const [path, encode, decode] = methodOf(service, method);
    const metadata = await this.#login;
    signal.throwIfAborted();
    const call = this.#sockets.during(() =>
      this.#client.makeServerStreamRequest(path, encode, decode, request, metadata),
    );
    const cancel = (): void => call.cancel();
    signal.addEventListener("abort", cancel);
    try {
      // Cancelling raises an error, also after the last reader has gone.
      yield* call.on("error", () => {});
    } finally {
      signal.removeEventListener("abort", cancel);
      cancel();
    }
  }

  close(): void {
    this.#client.close();
    this.#sockets.destroySoon();
  }

  async #logIn(): Promise<Metadata> {
    const metadata = new Metadata();
    const { user } = this.#access;
    if (!user) return metadata;
    try {
      const { token } = await this.#send<{ token: string }>("Auth", "Authenticate", user, metadata);
      metadata.set("token", token);
    } catch (error) {
      // A learner cannot log anyone in, and a cluster without auth need not.
      if (!/not enabled|for learner/.test((error as Error).message)) throw error;
    }
    return metadata;
  }

  #send<Answer>(
    service: ServiceName,
    method: string,
    request: object,
    metadata: Metadata,
  ): Promise<Answer> {
    const [path, encode, decode] = methodOf(service, method);
    const options = { deadline: Date.now() + this.#access.timeout };
    return new Promise((resolve, reject) => {
      const settle = (error: ServiceError | null, answer?: object): void =>
        error ? reject(new Error(error.details, { cause: error })) : resolve(answer as Answer);
      this.#sockets.during(() =>
        this.#client.makeUnaryRequest(path, encode, decode, request, metadata, options, settle),
      );
    });
  }
}
