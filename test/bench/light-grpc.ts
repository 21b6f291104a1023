import { connect } from "node:net";
import protobuf from "protobufjs";
import { readOwnFile } from "../../src/program/own-files.ts";

const types = { data: 0, headers: 1, reset: 3, settings: 4, ping: 6, goAway: 7, windowUpdate: 8 };
const flags = { none: 0, endStream: 1, ack: 1, endHeaders: 4 };
const cancelCode = 8;
const initialWindowSetting = 4;
const firstDynamicIndex = 62;

const proto = protobuf.parse(readOwnFile("proto/etcd.proto")).root;

/** One of etcd's methods: its path, and the types of its messages. */
export function methodOf(service, name) {
  const { requestType, responseType } = proto.lookupService(service).methods[name];
  return {
    name,
    path: `/etcdserverpb.${service}/${name}`,
    request: proto.lookupType(requestType),
    response: proto.lookupType(responseType),
  };
}

function uint32(value) {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** An HPACK field that is spelled out. Names and values are shorter than 127 bytes. */
const literal = (kind, ...texts) =>
  kind + texts.map((text) => String.fromCharCode(text.length) + text).join("");

/**
 * A gRPC connection that writes HTTP/2's frames itself, because a library's client costs more than
 * the servers that it would measure. It sends the headers, window updates and pings that Go's client
 * does. It decodes no headers, so a failed call is one that ends without a message.
 */
export class LightConnection {
  #socket;
  #authority;
  #streams = new Map();
  #nextId = 1;
  #indexedFields = [];
  #output = [];
  #input = Buffer.alloc(0);
  #unacknowledged = 0;
  #isPinging = false;

  /** Without a `window`, an answer must be well below 64 KiB. */
  constructor(endpoint, window = 0) {
    const [host, port] = endpoint.split(":");
    this.#authority = endpoint;
    this.#socket = connect({ host, port: Number(port), noDelay: true })
      .on("data", (chunk) => this.#receive(chunk))
      .on("error", (error) => this.#failAll(error))
      .on("end", () => this.#failAll(new Error("the server closed the connection")));
    this.#write(Buffer.from("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"));
    const settings = window ? [Buffer.of(0, initialWindowSetting), uint32(window)] : [];
    this.#send(types.settings, flags.none, 0, Buffer.concat(settings));
    if (window) this.#send(types.windowUpdate, flags.none, 0, uint32(window));
  }

  /** A unary call. It resolves once the status has come. */
  call(method, request) {
    return new Promise((resolve, reject) => {
      let response: unknown;
      const onMessage = (message) => {
        response = message;
      };
      const onEnd = () =>
        response ? resolve(response) : reject(new Error(`${method.name} failed`));
      this.#open({ method, onMessage, onEnd, reject }, request, true);
    });
  }

  /** A streaming call with one request. It is cancelled at the first response that `isLast` accepts. */
  follow(method, request, isLast) {
    return new Promise<void>((resolve, reject) => {
      const onMessage = (message) => {
        if (!isLast(message)) return;
        this.#streams.delete(id);
        this.#send(types.reset, flags.none, id, uint32(cancelCode));
        resolve();
      };
      const onEnd = () => reject(new Error(`${method.name} ended`));
      const id = this.#open({ method, onMessage, onEnd, reject }, request, false);
    });
  }

  close() {
    this.#flush();
    this.#socket.destroy();
  }

  #open(stream, request, isUnary) {
    const id = this.#nextId;
    this.#nextId += 2;
    this.#streams.set(id, { ...stream, body: Buffer.alloc(0) });
    const headers = [
      // `:method: POST` and `:scheme: http` are in HPACK's static table.
      "\x83\x86",
      this.#indexed(":path", stream.method.path),
      this.#indexed(":authority", this.#authority),
      this.#indexed("content-type", "application/grpc"),
      this.#indexed("user-agent", "grpc-go"),
      this.#indexed("te", "trailers"),
      this.#indexed("client-api-version", "3.7"),
      isUnary ? literal("\x00", "grpc-timeout", "4999900u") : "",
    ];
    this.#send(types.headers, flags.endHeaders, id, Buffer.from(headers.join(""), "latin1"));
    const message = stream.method.request.encode(request).finish();
    const body = Buffer.concat([Buffer.of(0), uint32(message.length), message]);
    this.#send(types.data, isUnary ? flags.endStream : flags.none, id, body);
    return id;
  }

  /** A field that is spelled out once. There are too few for the server's table to drop any. */
  #indexed(name, value) {
    const age = this.#indexedFields.indexOf(value);
    if (age >= 0) return String.fromCharCode(0x80 + firstDynamicIndex + age);
    this.#indexedFields.unshift(value);
    return literal("\x40", name, value);
  }

  #receive(chunk) {
    let input = this.#input.length > 0 ? Buffer.concat([this.#input, chunk]) : chunk;
    while (input.length >= 9 && input.length >= 9 + input.readUIntBE(0, 3)) {
      const end = 9 + input.readUIntBE(0, 3);
      this.#onFrame(input[3], input[4], input.readUInt32BE(5), input.subarray(9, end));
      input = input.subarray(end);
    }
    this.#input = input;
  }

  #onFrame(type, frameFlags, id, payload) {
    const stream = this.#streams.get(id);
    if (type === types.data) this.#onData(stream, payload);
    else if (type === types.goAway) this.#failAll(new Error("the server sent GOAWAY"));
    else if (type === types.reset || (type === types.headers && frameFlags & flags.endStream)) {
      this.#streams.delete(id);
      stream?.onEnd();
    } else if (type === types.ping || type === types.settings) {
      if (!(frameFlags & flags.ack))
        this.#send(type, flags.ack, 0, type === types.ping ? payload : undefined);
      else if (type === types.ping) this.#isPinging = false;
    }
  }

  #onData(stream, payload) {
    this.#unacknowledged += payload.length;
    // Go's client gauges the link with a ping whenever data comes and none is under way.
    if (!this.#isPinging && this.#unacknowledged > 0) {
      this.#send(types.windowUpdate, flags.none, 0, uint32(this.#unacknowledged));
      this.#send(types.ping, flags.none, 0, Buffer.alloc(8));
      this.#isPinging = true;
      this.#unacknowledged = 0;
    }
    if (!stream) return;
    let body = stream.body.length > 0 ? Buffer.concat([stream.body, payload]) : payload;
    while (body.length >= 5 && body.length >= 5 + body.readUInt32BE(1)) {
      const end = 5 + body.readUInt32BE(1);
      stream.onMessage(stream.method.response.decode(body.subarray(5, end)));
      body = body.subarray(end);
    }
    stream.body = body;
  }

  #send(type, frameFlags, id, payload = Buffer.alloc(0)) {
    const head = Buffer.allocUnsafe(9);
    head.writeUIntBE(payload.length, 0, 3);
    head[3] = type;
    head[4] = frameFlags;
    head.writeUInt32BE(id, 5);
    this.#write(head, payload);
  }

  #write(...buffers) {
    if (this.#output.length === 0) setImmediate(() => this.#flush());
    this.#output.push(...buffers);
  }

  #flush() {
    if (this.#output.length > 0 && this.#socket.writable)
      this.#socket.write(Buffer.concat(this.#output));
    this.#output = [];
  }

  #failAll(error) {
    for (const { reject } of this.#streams.values()) reject(error);
  }
}
