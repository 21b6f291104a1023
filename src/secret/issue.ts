// The X.509 library is large, so this file is loaded only to issue.
import "reflect-metadata";
import { KeyObject, type webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import { LRUCache } from "lru-cache";
import { authorityKeyOf, type Side } from "./derive.ts";
import type { Secret, Secrets } from "./secret.ts";

/** What a certificate is for. */
export interface CertificateRequest {
  side: Side;
  /** Who holds it, for a person who reads it. */
  holder: string;
  /** The etcd user that it acts as. A server must have none, as the gateway would lend that to its clients. */
  user?: string | undefined;
  /** The names and addresses that it serves at. Without any it is only a client. */
  hosts?: readonly string[];
  endsAt: Date;
}

/** A certificate with its key, and the authorities to trust, all as PEM. */
export interface Issued {
  ca: string;
  cert: string;
  key: string;
}

interface Subject {
  name: x509.Name;
  publicKey: webcrypto.CryptoKey;
}
interface Signer extends Subject {
  privateKey: webcrypto.CryptoKey;
  keyId: x509.Extension;
}
/** `root` is its own certificate. */
type Authority = Signer & { root: string };

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
// No clock is so far behind that a certificate is not valid yet.
const always = { from: new Date(0), to: new Date("9999-12-31T23:59:59Z") };

function nameOf(unit: string, commonName: string | undefined): x509.Name {
  const part = (type: string, text: string): x509.JsonNameParams[number] => ({
    [type]: [{ utf8String: text }],
  });
  const common = commonName === undefined ? [] : [part("CN", commonName)];
  return new x509.Name([part("O", "Muster"), part("OU", unit.slice(0, 64)), ...common]);
}

async function makeAuthority(secret: Secret, side: Side): Promise<Authority> {
  const pair = authorityKeyOf(secret, side);
  const { d, ...open } = pair;
  const label = Buffer.from(open.x ?? "", "base64url").toString("hex", 0, 8);
  const publicKey = await crypto.subtle.importKey("jwk", open, algorithm, true, ["verify"]);
  const signer = {
    name: nameOf(`${side} authority ${label}`, undefined),
    publicKey,
    privateKey: await crypto.subtle.importKey("jwk", pair, algorithm, false, ["sign"]),
    keyId: await x509.AuthorityKeyIdentifierExtension.create(publicKey),
  };
  return { ...signer, root: await signAuthority(signer, signer) };
}

// A node needs each twice, and its etcd waits for that. Two secrets have four.
const authorities = new LRUCache<string, Promise<Authority>>({ max: 4 });

function authorityOf(secret: Secret, side: Side): Promise<Authority> {
  const key = `${side} ${secret}`;
  const authority = authorities.get(key) ?? makeAuthority(secret, side);
  authorities.set(key, authority);
  return authority;
}

async function sign(
  subject: Subject,
  issuer: Signer,
  notAfter: Date,
  extensions: x509.Extension[],
): Promise<string> {
  const certificate = await x509.X509CertificateGenerator.create({
    ...{ subject: subject.name, publicKey: subject.publicKey },
    ...{ issuer: issuer.name, signingKey: issuer.privateKey, signingAlgorithm: algorithm },
    ...{ notBefore: always.from, notAfter },
    extensions: [
      ...extensions,
      await x509.SubjectKeyIdentifierExtension.create(subject.publicKey),
      issuer.keyId,
    ],
  });
  return `${certificate.toString("pem")}\n`;
}

function signAuthority(authority: Subject, issuer: Signer): Promise<string> {
  return sign(authority, issuer, always.to, [
    new x509.BasicConstraintsExtension(true, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ]);
}

/** A server is a client too: of its peers, and of itself for the gateway. */
function leafExtensions(hosts: readonly string[]): x509.Extension[] {
  const { clientAuth, serverAuth } = x509.ExtendedKeyUsage;
  const names = hosts.map((value) => ({ type: isIP(value) ? x509.IP : x509.DNS, value }) as const);
  return [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension(names.length > 0 ? [serverAuth, clientAuth] : [clientAuth]),
    ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ];
}

/**
 * Issues a certificate under the newest secret. Given the old one too, its chain has the new authority signed by
 * the old. So it is accepted by those who trust either, and all can move at their own pace.
 */
export async function issue(
  [newest, old]: Secrets,
  { side, holder, user, hosts = [], endsAt }: CertificateRequest,
): Promise<Issued> {
  const authority = await authorityOf(newest, side);
  const former = old === undefined ? [] : [await authorityOf(old, side)];
  const { publicKey, privateKey } = await crypto.subtle.generateKey(algorithm, true, ["sign"]);
  const chain = [
    sign({ name: nameOf(holder, user), publicKey }, authority, endsAt, leafExtensions(hosts)),
    ...former.map((issuer) => signAuthority(authority, issuer)),
  ];
  return {
    ca: [authority, ...former].map(({ root }) => root).join(""),
    cert: (await Promise.all(chain)).join(""),
    key: KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" }).toString(),
  };
}
