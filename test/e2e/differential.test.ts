import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { call } from "../support/client.ts";
import { root, serve } from "../support/muster.ts";
import { startOriginal } from "../support/original.ts";
import { testWith } from "../support/programs.ts";

const a = "value=a=http://a:1";
const b = "value=b=http://b:1";
const unknown = `/${"0".repeat(32)}`;
const create = (key, value) => `PUT U/${key}?prevExist=false ${value}`;
const watchFrom = (key, step) => `GET U${key}?wait=true&recursive=true&waitIndex=@${step}`;

// Each script runs on a new token U of size 2. `@N` is the index that request N was given.
const alike = [
  ["GET /new", "PUT /new size=5", "POST /new?size=", "GET /health", "GET /robots.txt"],
  [
    "GET U/_config/size",
    "GET U/_config",
    "GET U",
    "GET U/",
    "GET U?quorum=false&recursive=false&sorted=false",
  ],
  [
    create("b", b),
    create("a", a),
    "GET U?sorted=true",
    "GET U/a",
    "GET U/c",
    watchFrom("", 0),
    watchFrom("/a", 1),
  ],
  [create("a", a), create("a", "value=a=http://a:2")],
  [
    `PUT U/a ${a}`,
    "PUT U/a value=a=http://a:2",
    `PUT U/a?prevExist=true ${a}`,
    `PUT U/b?prevExist=true ${b}`,
    watchFrom("/a", 1),
    watchFrom("/a", 2),
  ],
  [create("a", a), "DELETE U/a", "DELETE U/a", "GET U", watchFrom("/a", 1)],
  [
    create("a", a),
    `PUT U/a?prevValue=x ${a}`,
    `PUT U/b?prevValue=x ${b}`,
    `PUT U/a?prevIndex=@0 ${a}`,
    `PUT U/a?prevValue=a=http://a:1 ${a}`,
  ],
  [create("a", a), "DELETE U/a?prevValue=x", "DELETE U/a?prevValue=a=http://a:1"],
  [
    "GET U?wait=true&waitIndex=x",
    "GET U?wait=x",
    "GET U?recursive=x",
    `PUT U/a?prevIndex=x ${a}`,
    `PUT U/a?prevValue= ${a}`,
    "PUT U",
  ],
  ["PUT U/_state value=started", "GET U/_state", "GET U"],
  [create("a", a), create("b", b), create("c", "value=c=http://c:1"), "GET U?sorted=true"],
];

// Under each heading of the docs' table, scripts whose last answer must differ.
const different = {
  "A node registers again": [[create("a", a), create("a", a)]],
  "A name or peer URL is taken": [
    [create("a", a), create("b", "value=a=http://b:1")],
    [create("a", a), create("b", "value=b=http://a:1")],
  ],
  "A value is unusable": [[create("a", "value=junk")], [create("a", "value=a=http://:2380")]],
  "An entry is deleted or overwritten while nodes wait": [
    [create("a", a), "DELETE U/a", watchFrom("", 1)],
  ],
  "More nodes than slots register": [
    [
      create("a", a),
      create("b", b),
      create("c", "value=c=http://c:1"),
      "GET U?quorum=false&recursive=false&sorted=false",
    ],
  ],
  "A node takes a freed slot of a complete token": [
    [create("a", a), create("b", b), "DELETE U/a", create("c", "value=c=http://c:1")],
  ],
  "A size is not 1 to 255": [
    ["GET /new?size=0"],
    ["GET /new?size=-1"],
    ["GET /new?size=256"],
    ["GET /new?size=x"],
  ],
  "A token is unknown": [[`GET ${unknown}`], [`PUT ${unknown}/a ${a}`], ["GET /nonsense"]],
  "An entry has a `ttl`": [[`PUT U/a?ttl=60 ${a}`]],
  "A flag is bad": [[`PUT U/a?prevExist=maybe ${a}`]],
  "A method is not allowed": [
    ["DELETE U"],
    ["PUT U/_config/size value=5"],
    ["POST U"],
    ["DELETE /new"],
    ["HEAD U"],
  ],
  "Slashes are doubled or trail": [["GET U//_config/size"], [create("a", a), "GET U/a/"]],
  "Keys are under `/v2/keys`": [["PUT /v2/keys/prod/_config/size value=3"]],
};

async function play(origin, script) {
  const url = (await call(`${origin}/new?size=2`)).text;
  const answers = [];
  const indexes = [];
  // Indexes differ between servers; which of them are equal must not.
  const ranks = [];
  const rank = (index) => (ranks.includes(index) ? ranks.indexOf(index) : ranks.push(index) - 1);
  for (const line of script) {
    const [method, path, body] = line.replace(/@(\d)/, (_, step) => indexes[step]).split(" ");
    const target = path.startsWith("U") ? url + path.slice(1) : origin + path;
    const headers = { "Content-Type": "application/x-www-form-urlencoded" };
    const answer = await call(target, { method, body, headers });
    indexes.push(answer.body?.node?.modifiedIndex);
    answers.push({
      request: line,
      status: answer.status,
      type: answer.headers.get("content-type"),
      hasIndex: answer.headers.has("x-etcd-index"),
      text: answer.text
        .replaceAll(origin, "HOST")
        .replace(/[0-9a-f]{32}/g, "TOKEN")
        .replace(/(?<=Index":)\d+/g, rank)
        .replace(/(?<="index":)\d+/, "N"),
    });
  }
  return answers;
}

testWith("etcd-3.4", "etcd-discovery")(
  "Muster differs from the original server only as the docs list",
  async () => {
    const servers = [await serve(), await startOriginal()];
    const playOnBoth = (script) => Promise.all(servers.map(({ origin }) => play(origin, script)));
    for (const script of alike) {
      const [ours, theirs] = await playOnBoth(script);
      expect(ours).toEqual(theirs);
    }
    const docs = readFileSync(join(root, "docs/reference/api.md"), "utf8");
    for (const [heading, scripts] of Object.entries(different)) {
      expect(docs).toContain(`| ${heading} |`);
      for (const script of scripts) {
        const [ours, theirs] = await playOnBoth(script);
        expect(ours.pop()).not.toEqual(theirs.pop());
        expect(ours).toEqual(theirs);
      }
    }
  },
);
