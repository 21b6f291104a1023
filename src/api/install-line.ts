import { isOpenToOthers } from "../etcd/urls.ts";
import { compareVersions } from "../etcd/version.ts";
import { type Secret, secretVariables } from "../secret/secret.ts";
import { type Code, sh, variable, type Word } from "../text/shell.ts";
import { parseTokenUrl } from "./token-url.ts";
import type { TokenView } from "./token-view.ts";

/** Stands for a secret that is not at hand. The command stops, and names the variable, until that is set. */
export const secretFromShell: Code = variable(secretVariables.text);

/** A release of etcd that is known to work, with either protocol of discovery. */
export const knownEtcdRelease = "3.6.17";

/** The flag with which install.sh brings etcd too. */
export function etcdVersionFlag(release: string = knownEtcdRelease): string {
  return `--etcd-version ${release}`;
}

/**
 * The line that makes a host a node of the token's cluster. `secret` is the secret, code that gives it,
 * or nothing for a cluster without one. `flags` are those of `muster run`.
 */
export function installLine(url: string, secret: Word | undefined, flags: Word[] = []): string {
  const script = `${parseTokenUrl(url)?.baseUrl ?? url}/install.sh`;
  const shell = secret === undefined ? sh`sh` : sh`${secretVariables.text}=${secret} sh`;
  return sh`curl -fsS ${script} | ${shell} -s -- ${[url, flags]}`.code;
}

/** What lets a token's next node in, and what to tell the person who starts it. */
export interface Admission {
  /** The secret, `secretFromShell` if it is not at hand, or nothing for a cluster without one. */
  secret?: Secret | Code;
  flags?: string[] | undefined;
  /** The newest etcd among the members. Another minor version may be unable to join them. */
  etcdRelease?: string | undefined;
  note: string;
}

/** For the token that was made together with this secret. No other token may be shown with one. */
export function admissionBy(secret: Secret): Admission {
  return {
    secret,
    note: "Every node needs this secret, for the cluster's whole life, and whoever has it can read and change all data. The service never sees it and cannot show it again: keep it with your passwords.",
  };
}

type Nodes = Pick<TokenView, "secretId" | "state" | "members" | "agents" | "health">;

/** Whether a token's nodes have a secret. They hold it before their cluster moves to it. */
export function nodesHaveSecret({ secretId, agents }: Nodes): boolean {
  return secretId !== undefined || agents.some(({ newestSecretId }) => newestSecretId);
}

/** A secret that was made now might not be the one that its nodes have, or are about to get. */
function admissionBySecrets(view: Nodes): Admission {
  const { state, members } = view;
  const flags = view.health.nodeFlags;
  if (nodesHaveSecret(view))
    return {
      secret: secretFromShell,
      flags,
      note: "Its nodes have a secret, and a new one needs the same. An installed node has it in /etc/default/muster-node. The service does not.",
    };
  if (members.length === 0 && state !== "complete")
    return {
      secret: secretFromShell,
      note: "Every node needs the same secret. Use the one that was shown with the new token, or that earlier nodes have in /etc/default/muster-node. Only if there is none, make one with `muster secret`, or `openssl rand -hex 32`.",
    };
  const isOpen = members.some(({ peerUrls }) => peerUrls.some(isOpenToOthers));
  return isOpen && state !== "complete"
    ? {
        flags: ["--insecure"],
        note: "Its first nodes run without TLS, so this one does too: whoever reaches their ports can read and change all data.",
      }
    : {
        flags,
        note: "Its nodes have shown no secret. If they have certificates of your own, give a new one the same flags.",
      };
}

/** What lets the next node into a token that exists. Only the person knows that node's zone. `secret` was made together with the token. */
export function admissionTo(view: Nodes, secret?: Secret): Admission {
  const releases = view.health.members.flatMap(({ id, version }) =>
    id && version && /^3\.\d+\.\d+$/.test(version) ? version : [],
  );
  const etcdRelease = releases.sort(compareVersions).at(-1);
  const needed = admissionBySecrets(view);
  const admission = { ...needed, ...(needed.secret && secret && admissionBy(secret)), etcdRelease };
  return view.agents.some(({ zone }) => zone)
    ? { ...admission, note: `${admission.note} Add the new node's --zone.` }
    : admission;
}
