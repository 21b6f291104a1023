import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { limits } from "../../discovery/limits.ts";
import { type ServiceName, serviceDefinition } from "../../etcd/grpc.ts";
import { type Listener, listen } from "../listen.ts";
import type { Address, Service } from "../service.ts";
import { unary } from "./calls.ts";
import { authenticate, deleteRange, type GrpcPutRequest, put, range } from "./kv.ts";
import { Registrants } from "./registrants.ts";
import { refuseOtherCalls } from "./unserved.ts";
import { type WatchCall, WatchStream } from "./watch-stream.ts";

function createGrpcServer(service: Service): Server {
  const server = new Server({
    "grpc.max_receive_message_length": limits.bodyBytes,
    "grpc.max_concurrent_streams": limits.streamsPerConnection,
    // Finds the nodes that vanished without closing, whose watches would keep tokens alive.
    "grpc.keepalive_time_ms": 60_000,
    "grpc.enable_channelz": 0,
  });
  const registrants = new Registrants();
  let openStreams = 0;
  const watch = (call: WatchCall): void => {
    void new WatchStream(call, service, registrants)
      .serve(++openStreams > service.registry.capacity.openWatches)
      .finally(() => openStreams--);
  };
  const implementations: [ServiceName, Parameters<Server["addService"]>[1]][] = [
    [
      "KV",
      {
        Range: unary(service, "Range", range),
        Put: unary(service, "Put", (_, request: GrpcPutRequest, caller, call) =>
          put(service, request, caller, call.getHost(), (id, key) =>
            registrants.note(call.getPeer(), id, key),
          ),
        ),
        DeleteRange: unary(service, "DeleteRange", deleteRange),
      },
    ],
    ["Watch", { Watch: watch }],
    ["Auth", { Authenticate: unary(service, "Authenticate", authenticate) }],
  ];
  for (const [name, implementation] of implementations)
    server.addService(serviceDefinition(name), implementation);
  refuseOtherCalls(server);
  return server;
}

/** Starts the v3 listener. It has its own port, since sharing one would turn off HTTP's header time-out. */
export async function listenGrpc(service: Service, address: Address): Promise<Listener> {
  const { tls } = service.settings;
  const server = createGrpcServer(service);
  const credentials = tls
    ? ServerCredentials.createSsl(null, [{ cert_chain: tls.cert, private_key: tls.key }])
    : ServerCredentials.createInsecure();
  const injector = server.createConnectionInjector(credentials);
  const sockets = new Set<Socket>();
  const acceptor = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on("close", () => sockets.delete(socket)));
    injector.injectConnection(socket);
  });
  return {
    port: await listen(acceptor, address, service),
    // A v3 node retries every call that is cut, so nothing needs to be waited for.
    async close(): Promise<void> {
      const closed = once(acceptor.close(), "close");
      server.forceShutdown();
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}
