import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { readNodeAccess } from "../../src/cli/run/access.ts";
import { readOwnAccess } from "../../src/doctor/gather/machine/own-access.ts";
import { makeCertificates } from "../support/certificates.ts";
import { testWith } from "../support/programs.ts";

const settingsOf = (prefix, { ca, cert, key }) => ({
  [`${prefix}trusted-ca-file`]: ca,
  [`${prefix}cert-file`]: cert,
  [`${prefix}key-file`]: key,
});
const pemsOf = ({ ca, cert, key }) => [ca, cert, key].map((path) => readFileSync(path, "utf8"));
const usedBy = ({ ca, cert, key }) => [ca, cert, key].map(String);

testWith("openssl").for([
  ["serverAuth,clientAuth", "client"],
  ["serverAuth", "peer"],
])("with a certificate for %s, agent and doctor show clients' ports the %s one", async (row) => {
  const [usage, shown] = row;
  const client = await makeCertificates(`extendedKeyUsage=${usage}`);
  const peer = await makeCertificates();
  const { cert, key } = { client, peer }[shown];
  const settings = { ...settingsOf("", client), ...settingsOf("peer-", peer) };
  const agent = readNodeAccess({}, new Map(Object.entries(settings)), 1000);
  const doctor = readOwnAccess({ settings, hostFiles: settings }, { timeout: 1000 });
  for (const { access } of [agent, doctor]) {
    expect(usedBy(access)).toEqual(pemsOf({ ca: client.ca, cert, key }));
    expect(usedBy(access.peer)).toEqual(pemsOf(peer));
  }
  expect(agent.access.trustsSystem).toBe(false);
  expect(doctor.etcdctlFlags).toEqual([`--cacert=${client.ca}`, `--cert=${cert}`, `--key=${key}`]);
});
