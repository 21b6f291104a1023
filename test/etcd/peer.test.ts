import { expect, test } from "vitest";
import { findPeerFault, parsePeer } from "../../src/etcd/peer.ts";

test.each([
  "a=http://10.0.0.1:2380",
  "a=http://10.0.0.1:80",
  "a=https://Node_1.Example:0",
  "a=http://a:99999",
  "a=http://a:",
  "a=http://[::1]:2380",
  "a=http://[fe80::1%25eth0]:2380",
  "a=http://user:p$ss@host:2380",
  "a=unix://localhost:2380",
  "a=unixs:///run/etcd.sock",
  "a=http://a:1,a=http://b:2",
  "<b> $(id) 'x'=http://a:1",
])("accepts %s", (value) => {
  expect(findPeerFault(value)).toBeUndefined();
});

test.each([
  ["", "NAME=PEER_URL"],
  ["http://a:1", "NAME=PEER_URL"],
  ["a=http://a:1,http://b:2", "NAME=PEER_URL"],
  ["=http://a:1", "name is empty"],
  ["${NAME}=http://a:1", "never filled in"],
  ["etcd-${HOSTNAME}=http://a:1", "never filled in"],
  ["%m=http://a:1", "never filled in"],
  ["a=http://a:1,b=http://b:1", "more than one node"],
  ["a=http://a:1,a=http://a:1", "twice"],
  ["a=http://:2380", "no host"],
  ["a=http://$private_ipv4:2380", "never filled in"],
  ["a=http://{PRIVATE_IPV4}:2380", "never filled in"],
  ["a=http://%H:2380", "never filled in"],
  ["a=a:2380", "needs http://"],
  ["a=http://a", "HOST:PORT"],
  ["a=http://a:1/", "HOST:PORT"],
  ["a=http://a b:1", "HOST:PORT"],
  ["a=http://::1:2380", "HOST:PORT"],
  ["a=ftp://a:1", "HOST:PORT"],
])("refuses %j", (value, cause) => {
  expect(findPeerFault(value)).toContain(cause);
});

test("keeps a URL's exact text", () => {
  expect(parsePeer("a=http://Host:80,a=http://b:2380")).toEqual({
    name: "a",
    peerUrls: ["http://Host:80", "http://b:2380"],
  });
});
