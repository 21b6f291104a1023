import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { admissionBy } from "../../src/api/install-line.ts";
import { readPaste } from "../../src/console/pasted.ts";
import { formats, runnersOf } from "../../src/console/snippets/texts.ts";
import { randomKey } from "../../src/discovery/keys.ts";
import { urlOf } from "../../src/discovery/paths.ts";
import { newSecret } from "../../src/secret/secret.ts";
import { setupOf } from "../../src/server/api/setup.ts";
import { fixtures, nodeOf } from "../node-config/files.ts";

const name = "5c1f0e7a9b3d4c2e8f6a1b0d7e9c3a42";
const old = "0".repeat(32);
const url = `https://discovery.example/${name}`;
const oldUrl = `https://discovery.example/${old}`;
const read = (pasted) => readPaste(pasted, "discovery.example");
const tokenIn = (pasted) => read(pasted).text;

/** A file as Windows saves it, and as it is copied from a page. */
const formsOf = (file) => [
  file,
  `\uFEFF${file.replaceAll("\n", "\r\n")}\r\n`,
  `\`\`\`\n${file.replace(/^/gm, "    ")}\n\`\`\`\n`,
];

test.each([
  ` "${url}/" `,
  `host:8087/${name}/_config/size`,
  `http://host/#/tokens/${name}`,
  `http://host/api/v1/tokens/${name}/timeline`,
  `ETCD_DISCOVERY="${url}"`,
  `export ETCD_DISCOVERY='${url}';`,
  `Environment=ETCD_DISCOVERY=${url}`,
  `Environment="ETCD_NAME=a" "ETCD_DISCOVERY=${url}" "ETCD_DEBUG=1"`,
  `Environment="ETCD_DISCOVERY_TOKEN=${name}" "ETCD_DISCOVERY_ENDPOINTS=a:1"`,
  `  discovery: '${url}' # was ${oldUrl}`,
  `# ETCD_DISCOVERY=${oldUrl}\r\nETCD_DISCOVERY=${url}\r\n`,
  `#ETCD_DISCOVERY=${url}`,
  `ETCD_DISCOVERY=\u201C${url}\u201D`,
  `{"name": "a", "discovery": "${url}"},`,
  `- name: ETCD_DISCOVERY\n  value: ${url}`,
  `- name: ETCD_DISCOVERY_TOKEN\n  value: "${name}"`,
  `command: ["etcd", "--discovery-token", "${name}"]`,
  `  --discovery ${url} \\`,
  `${url}\\`,
  `${name} \\`,
  `${name} # prod`,
  `etcd --initial-cluster-token x --listen-peer-urls http://a:2380 \\\n --discovery=${url}`,
  `etcd --discovery-endpoints https://a:8088 --discovery-token \\\n ${name}`,
  `muster run --peer-url http://a:2380 ${url}`,
  `The token is at <${url}>.`,
  `See ${url}.`,
  `  "--discovery=${url}",`,
  `# prod\n${url}`,
  `export ETCD_DISCOVERY=${oldUrl}\nmkdir /var/lib/etcd\nexport ETCD_DISCOVERY=${url}\netcd`,
])("%j names the token", (pasted) => {
  expect(tokenIn(pasted)).toBe(name);
});

test.each([
  ["#/tokens/%2Fteam%2Fa%2Bb", "/team/a+b"],
  ["http://host/v2/keys/team/a%20b+c", "/team/a b+c"],
  ["http://host/v2/keys/team/it's,a;b", "/team/it's,a;b"],
  ["http://host/prod", "prod"],
  ["team/100%", "team/100%"],
  ["discovery-token-eu", "discovery-token-eu"],
  ["etcd-a", "etcd-a"],
  ["10.0.0.7:2380", "10.0.0.7:2380"],
  ["'http://[fd00::7]:2380/'", "http://[fd00::7]:2380"],
  ["a=http://10.0.0.7:2380", "http://10.0.0.7:2380"],
  ["", ""],
])("%j gives %j", (pasted, token) => {
  expect(tokenIn(pasted)).toBe(token);
});

test.each([
  [name, true],
  ["prod-eu", false],
  [`it's a "$name"`, false],
  ["/discovery/prod eu", false],
])("every snippet of %j names it", (token, minted) => {
  const view = { token, url: urlOf({ id: token, minted }, "https://discovery.example/etcd") };
  const setup = setupOf(view, "https://discovery.example:8088");
  const snippets = runnersOf(
    { ...view, setup, admission: admissionBy(newSecret()) },
    { ca: "/ca", cert: "/cert", key: "/key" },
  ).flatMap((runner) => formats.map((format) => runner.snippets[format].text));
  const settings = [setup.v2, setup.v3 ?? setup.v2].flatMap(({ env, yaml }) => [env, yaml]);
  const spellings = [token, `/_etcd/registry/${token}`];
  for (const text of [...snippets, ...settings]) expect(spellings, text).toContain(tokenIn(text));
});

test.for(
  Object.entries({
    "an empty v3 token": `ETCD_DISCOVERY_TOKEN=""\nETCD_DISCOVERY=${url}`,
    "an empty v3 token without quotes": `ETCD_DISCOVERY_TOKEN=\nETCD_NAME=a\nETCD_DISCOVERY=${url}`,
    "an empty URL": `ETCD_DISCOVERY=\nETCD_DISCOVERY_TOKEN='${name}'`,
    "an old line": `ETCD_DISCOVERY=${oldUrl}\nETCD_NAME=a\nETCD_DISCOVERY="${url}" # new`,
    "a v3 token that is taken back": `ETCD_DISCOVERY_TOKEN=${old}\nETCD_DISCOVERY_TOKEN=\nETCD_DISCOVERY=${url}`,
    "other tokens": `VAULT_TOKEN=${old}\nETCD_INITIAL_CLUSTER_TOKEN=x\nK3S_DISCOVERY_TOKEN=y\nETCD_DISCOVERY=${url}`,
    "a variable in a variable": `TOKEN=${name}\nexport ETCD_DISCOVERY=https://discovery.example/$TOKEN`,
    "the agent's file": `MUSTER_URL=${oldUrl}\nMUSTER_SECRET=${newSecret()}\nMUSTER_URL=${url}`,
    "a drop-in": `# /lib/systemd/system/etcd.service\n[Unit]\nDocumentation=${oldUrl}\n[Service]\nEnvironment=ETCD_DISCOVERY=${oldUrl}\nExecStart=/usr/bin/etcd\n\n# 20-new.conf\n[Service]\nEnvironment="ETCD_DISCOVERY=${url}"\n;Environment=ETCD_DISCOVERY=${oldUrl}`,
    "a reset of variables": `[Service]\nEnvironment=ETCD_DISCOVERY_TOKEN=${old}\nEnvironment=\nEnvironment=ETCD_DISCOVERY=${url}`,
    "a new command": `[Service]\nExecStart=etcd --discovery ${oldUrl}\n[Service]\nEnvironment=U=${url}\nExecStart=\nExecStart=-/bin/etcd \\\n# --discovery ${oldUrl} \\\n --discovery \${U}`,
    "a unit with its file": `[Service]\nEnvironment=ETCD_DISCOVERY=${oldUrl}\nEnvironmentFile=/etc/default/etcd\nExecStart=etcd\n\nETCD_DISCOVERY=${url}`,
    "a unit of the agent": `[Service]\nEnvironment=ETCD_DISCOVERY=${oldUrl} MUSTER_URL=${url}\nExecStart=/usr/local/bin/muster run --name a`,
    "a unit of etcd": `[Service]\nEnvironment=ETCD_DISCOVERY=${url} MUSTER_URL=${oldUrl}\nExecStart=/usr/bin/etcd`,
    "the agent's argument": `export MUSTER_URL=${oldUrl}\nmuster run --snapshot-to https://s3.example/bucket ${url} -- --log-level warn`,
    "the install line": `curl -fsS https://discovery.example/a/install.sh |\n sudo MUSTER_SECRET=${newSecret()} sh -s -- --etcd-mirror https://m.example/etcd ${url}`,
    "a repeated flag": `etcd --discovery ${oldUrl} \\\n --discovery=${url}`,
    "a file of flags": `# --discovery ${oldUrl}\n--name a\n--discovery ${url}`,
    "kubeadm's token": `#!/bin/sh\nmkdir -p /var/lib/etcd\nkubeadm join --discovery-token abcdef.0123456789abcdef\ndocker run -e ETCD_DISCOVERY=${url} quay.io/coreos/etcd:v3.5.0`,
    "a here-document": `#!/bin/sh\nT=${name}\ncat >/etc/default/etcd <<EOF\nETCD_DISCOVERY_TOKEN=\nETCD_DISCOVERY=https://discovery.example/$T\nEOF\nsystemctl start etcd`,
    "an unrelated token key": `token: ${old}\nvault:\n  token: "x"\ndiscovery: ${url}`,
    "a key that is there twice": `name: a\ndiscovery: ${oldUrl}\ndiscovery: '${url}' # now`,
    "v3 in a config file": `auth:\n  token: ${old}\ndiscovery:\ndiscovery-config:\n  client:\n    auth:\n      token: x\n  token: "${name}"`,
    "a key that etcd ignores": `discovery-token: ${old}\ndiscovery: ${url}`,
    JSON: JSON.stringify({ token: old, "discovery-config": { token: name } }, null, 2),
    "a selection from mid-line": `name: a\n    discovery: ${url}\n    data-dir: /a`,
    "cloud-config": `#cloud-config\ncoreos:\n  locksmith:\n    token: ${old}\n  etcd2:\n    #discovery: ${oldUrl}\n    discovery: ${url}`,
    "a file in base64": `#cloud-config\nwrite_files:\n- path: /etc/default/etcd\n  encoding: b64\n  content: ${btoa(`ETCD_DISCOVERY=${oldUrl}\nETCD_DISCOVERY=${url}\n`)}`,
    "drop-ins out of order": `systemd:\n  units:\n  - name: etcd.service\n    dropins:\n    - name: 20.conf\n      contents: |\n        [Service]\n        Environment=ETCD_DISCOVERY=${url}\n    - name: 10.conf\n      contents: |\n        [Service]\n        Environment=ETCD_DISCOVERY=${oldUrl}`,
    compose: `x-all: &all\n  ETCD_DISCOVERY: ${oldUrl}\nservices:\n  a:\n    image: bitnami/etcd\n    environment:\n      ETCD_DISCOVERY: ${url}\n      <<: *all\n  b:\n    environment:\n    - ETCD_DISCOVERY_TOKEN=\n    - ETCD_DISCOVERY=${oldUrl}\n    - "ETCD_DISCOVERY=${url}"\n  c:\n    command: >-\n      etcd --name c\n      --discovery ${url}`,
    "the agent in compose": `services:\n  a:\n    image: example/etcd-muster:0.2\n    command: [run, "${url}"]`,
    "a manifest": `kind: Secret\nstringData:\n  token: ${old}\n---\nkind: Pod\nspec:\n  containers:\n  - image: etcd:3.6\n    env:\n    - {name: ETCD_DISCOVERY, value: ""}\n    - value: ${name}\n      name: T\n    args:\n    - --discovery-token=$(T)`,
    "a shell in a manifest": `containers:\n- image: etcd\n  command:\n  - sh\n  - -c\n  - |\n    # etcd --discovery ${oldUrl}\n    exec etcd \\\n      --discovery ${url}`,
  }),
)("a file with %s gives the token in force", ([, file]) => {
  for (const form of formsOf(file)) expect(read(form), form).toEqual({ text: name, isToken: true });
});

test.for(
  Object.entries({
    "v2 and v3": [
      `ETCD_DISCOVERY=${oldUrl}\nETCD_DISCOVERY_TOKEN=${name}`,
      /more than one/,
      old,
      name,
    ],
    "etcd's and the agent's": [
      `ETCD_DISCOVERY=${oldUrl}\nMUSTER_URL=${url}`,
      /more than one/,
      old,
      name,
    ],
    "two services": [
      `services:\n  a:\n    command: etcd --discovery ${oldUrl}\n  b:\n    environment: [ETCD_DISCOVERY=${url}]`,
      /more than one/,
      old,
      name,
    ],
    "two units": [
      [oldUrl, url]
        .map((each) => `[Service]\nEnvironment=ETCD_DISCOVERY=${each}\nExecStart=etcd\n`)
        .join(""),
      /more than one/,
      old,
      name,
    ],
    "a condition": [
      `#!/bin/sh\nU=${oldUrl}\nif [ -f /a ]; then U=${url}; fi\netcd --discovery $U`,
      /more than one/,
      old,
      name,
    ],
    "a default": [`etcd --discovery \${U:-${url}}`, /set elsewhere/, name],
    "a variable from elsewhere": [
      "ETCD_NAME=a\nETCD_DISCOVERY=https://discovery.example/$T",
      /set elsewhere/,
    ],
    "a config file": [
      `[Service]\nEnvironment=ETCD_DISCOVERY=${url}\nExecStart=etcd --config-file /e.yml`,
      /only \/e.yml/,
      name,
    ],
    "only a comment": [`ETCD_NAME=a\n#ETCD_DISCOVERY=${url}`, /No discovery setting/, name],
    "a URL that is taken back": [
      `ETCD_DISCOVERY=${url}\nETCD_DISCOVERY=`,
      /No discovery setting/,
      name,
    ],
    "another program's key": [`patroni:\n  discovery: ${url}`, /under patroni/, name],
    "a lone token key": [`  token: "${name}"`, /No discovery setting/, name],
    "another host's URL": [`curl https://hooks.example/${name}`, /No discovery setting/, name],
    "a quote that is not closed": [
      `ETCD_NAME=a\nETCD_DISCOVERY="${url}`,
      /quote in ETCD_DISCOVERY/,
      name,
    ],
    "a template": [
      `name: {{ name }}\ndiscovery: ${url}\ndata-dir: {{ dir }}/a`,
      /not valid YAML/,
      name,
    ],
    "a diff": [`- discovery: ${oldUrl}\n+ discovery: ${url}`, /not valid YAML/, old, name],
    "a kind of file that is not read": [`[etcd]\ndiscovery = "${url}"`, /was found/, name],
    "a compressed file": [
      `write_files:\n- encoding: gz+b64\n  content: ${gzipSync(url).toString("base64")}`,
      /compressed/,
    ],
  }),
)("%s is not guessed at", ([, [file, problem, ...candidates]]) => {
  const reading = read(file);
  expect(reading).toMatchObject({ text: "", problem: expect.stringMatching(problem) });
  expect(reading.candidates ?? []).toEqual(candidates);
});

test("a long run of slashes does not hang the page", () => {
  const start = performance.now();
  read(`http://a${"/".repeat(200_000)}b`);
  expect(performance.now() - start).toBeLessThan(5000);
});

test.for(readdirSync(fixtures))("%s gives the token that the doctor finds in it", (file) => {
  const text = readFileSync(join(fixtures, file), "utf8");
  const { discovery, discoveryToken } = nodeOf({ [file]: text });
  const token = discoveryToken ?? /[\da-f]{32}/.exec(discovery ?? "")?.[0] ?? "";
  for (const form of formsOf(text)) expect(tokenIn(form)).toBe(token);
});

test.each([
  "%",
  ' "%"\n',
  "%,%",
  "Bearer %",
  "Authorization: Bearer %",
  "--key %",
  "MUSTER_SECRET=%",
  "MUSTER_URL=%",
  'export DISC_KEY="%,%"\r\n',
  "- name: MUSTER_SECRET\n  value: %",
  "ETCD_DISCOVERY_TOKEN=\nMUSTER_SECRET=%",
  "ETCD_DISCOVERY_TOKEN= MUSTER_SECRET=%",
  "name: a\ntoken: %",
  "token: %",
  "token:%",
  '{"token":"%"}',
  "https://root:%@10.0.0.1:2379",
  "https://10.0.0.1:2379/?key=%",
  "kubeadm join --discovery-token %",
  "kind: JoinConfiguration\ndiscovery:\n  bootstrapToken:\n    token: %",
  "%\n%",
])("what is secret in %j is in no reading", (form) => {
  // Where a key or a flag says what it is, its shape does not matter.
  const shapeless = /[=:]|^-/.test(form) ? ["hunter2hunter2"] : [];
  for (const secret of [newSecret(), randomKey(), ...shapeless])
    expect(tokenIn(form.replaceAll("%", secret))).not.toContain(secret.slice(0, 8));
});
