import { readFileSync } from "node:fs";
import { Client, credentials, Metadata, status } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import { serviceDefinition } from "../../../src/etcd/grpc.ts";
import { keyRange } from "../../support/grpc.ts";

/** A client of one etcd, on its Unix socket, which no partition cuts. A failed call gives nothing. */
export function etcdClient(socket, { ca, key, cert }) {
  const client = new Client(
    `unix:${socket}`,
    credentials.createSsl(...[ca, key, cert].map((file) => readFileSync(file))),
    {
      "grpc.ssl_target_name_override": "localhost",
      "grpc.initial_reconnect_backoff_ms": 200,
      "grpc.max_reconnect_backoff_ms": 200,
      "grpc.max_receive_message_length": -1,
    },
  );
  onTestFinished(() => client.close());
  const send = (service, method, request = {}, timeout = 1000, headers = {}) =>
    new Promise((resolve) => {
      const { path, requestSerialize, responseDeserialize } = serviceDefinition(service)[method];
      const options = { deadline: Date.now() + timeout };
      client.makeUnaryRequest(
        path,
        requestSerialize,
        responseDeserialize,
        request,
        Metadata.fromHttp2Headers(headers),
        options,
        (error, answer) => resolve({ error, answer }),
      );
    });
  const call = async (...args) => (await send(...args)).answer;
  return {
    logIn: async (user) => (await call("Auth", "Authenticate", user))?.token,
    /** As the user whose token it is. The other calls are root's, by the certificate. */
    put: (key, token) =>
      call("KV", "Put", { key: Buffer.from(key), value: Buffer.from(key) }, 1000, { token }),
    putAsRoot: (key, value) => send("KV", "Put", { key: Buffer.from(key), value }),
    deleteAll: (prefix) => call("KV", "DeleteRange", keyRange(prefix, true)),
    /** Whether a call with this token gets neither an answer nor a refusal. */
    async hangsOn(token) {
      const { error } = await send("KV", "Range", { key: Buffer.from("any") }, 5000, { token });
      return error?.code === status.DEADLINE_EXCEEDED;
    },
    status: () => call("Maintenance", "Status"),
    members: async () => (await call("Cluster", "MemberList"))?.members,
    hash: (revision) => call("Maintenance", "HashKV", { revision }, 5000),
    /** Read through a quorum. */
    async keys(prefix) {
      const answer = await call("KV", "Range", { ...keyRange(prefix, true), keysOnly: true }, 5000);
      const keys = answer?.kvs.map(({ key }) => key.toString());
      return answer && { keys, revision: Number(answer.header.revision) };
    },
  };
}
