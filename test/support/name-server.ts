import { createSocket } from "node:dgram";
import { once } from "node:events";
import { onTestFinished } from "vitest";

const encode = (name) =>
  Buffer.concat(
    `${name}.`.split(".").map((label) => Buffer.from([label.length, ...Buffer.from(label)])),
  );

/** Answers on a socket. A name maps to an IPv4 address, to HOST:PORT of SRV records, or to "fail". */
export function serveZone(socket, zone) {
  onTestFinished(() => void socket.close());
  return socket.on("message", (query, { port, address }) => {
    const labels = [];
    let at = 12;
    for (; query[at]; at += query[at] + 1)
      labels.push(query.toString("latin1", at + 1, at + 1 + query[at]));
    const [entry, type] = [zone[labels.join(".")], query[at + 2]];
    const records = [];
    if (type === 1 && /^\d/.test(entry)) records.push(Buffer.from(entry.split(".").map(Number)));
    for (const target of type === 33 && Array.isArray(entry) ? entry : []) {
      const [host, peerPort] = target.split(":");
      records.push(Buffer.from([0, 0, 0, 0, peerPort >> 8, peerPort & 255, ...encode(host)]));
    }
    const status = entry === "fail" ? 2 : entry ? 0 : 3;
    const answer = [
      ...[query[0], query[1], 0x85, 0x80 | status, 0, 1, 0, records.length, 0, 0, 0, 0],
      ...query.subarray(12, at + 5),
      ...records.flatMap((data) => [0xc0, 12, 0, type, 0, 1, 0, 0, 0, 0, 0, data.length, ...data]),
    ];
    socket.send(Buffer.from(answer), port, address);
  });
}

/** A name server on a loopback address of its own. */
export async function nameServer(zone) {
  const socket = serveZone(createSocket("udp4"), zone);
  const address = `127.53.${(process.pid >> 8) & 255}.${process.pid & 255}`;
  await once(socket.bind(53, address), "listening");
  return address;
}
