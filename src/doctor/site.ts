import { relative } from "node:path";
import type { Step } from "../api/diagnosis.ts";
import type { ConfigKind } from "../etcd/config/node-config.ts";
import type { EtcdNode } from "../etcd/member.ts";
import { findUrlFault } from "../etcd/urls.ts";
import { type Operation, orRefusal } from "../operations/operation.ts";
import { renderCommands } from "../operations/shell/render.ts";
import type { Site } from "../operations/shell/site.ts";
import type { Code } from "../text/shell.ts";
import type { Case } from "./evidence.ts";
import { findMovedUrls } from "./judge.ts";
import { configuredPeerUrls, selfIn } from "./subjects.ts";

const ignitionHint = "Ignition runs at first boot only, so change the unit on the machine too.";
const storedIn: Partial<Record<ConfigKind, string>> = {
  butane: ignitionHint,
  ignition: ignitionHint,
  "container-linux-config": ignitionHint,
};

function tokenPlaceOf({ subject, evidence }: Case): string {
  const source = subject.config?.discoverySource;
  const where =
    (source && storedIn[source.kind]) ??
    "A generated drop-in does not survive a reboot: with cloud-init change the user-data, which on CoreOS is /var/lib/coreos-install/user_data.";
  const [seed = "the new token", v3Token] = evidence.token?.seeds ?? [];
  const spelling = v3Token ? `${seed} (in v3 discovery, ${v3Token})` : seed;
  return `Make sure that the node has exactly ${spelling}, where its token is stored${source ? ` (${source.path})` : ""}. ${where}`;
}

/** The node as its configuration wants it, or else as its cluster knows it. */
export function nodeOf({ subject, cluster }: Case): EtcdNode {
  const name = subject.config?.name ?? subject.name ?? "";
  const known =
    selfIn(subject.members, subject) ?? cluster?.members.find((member) => member.name === name);
  const clientUrls = subject.config?.clientUrls.filter((url) => !findUrlFault(url)) ?? [];
  return {
    name,
    peerUrls: configuredPeerUrls(subject) ?? known?.peerUrls ?? [],
    clientUrls: clientUrls.length > 0 ? clientUrls : (known?.clientUrls ?? []),
    hasNewAddress: findMovedUrls(subject, cluster) !== undefined,
  };
}

/** The node's machine, as far as the evidence shows it. */
export function siteOf(context: Case): Site {
  const {
    subject: { dir, config },
    evidence: { survey, etcdctlFlags },
    cluster,
  } = context;
  const kind = config?.discoverySource?.kind;
  const isWalSeparate = dir && !["member/wal", "wal"].includes(relative(dir.path, dir.walDir));
  return {
    hosts: {
      supervisor: {
        kind: "by-hand",
        unit: config?.unit ?? null,
        container: kind === "compose" || kind === "pod",
        tokenPlace: tokenPlaceOf(context),
      },
      program: "etcd",
      dataDir: dir?.path ?? "",
      walDir: isWalSeparate ? dir.walDir : undefined,
      flags: [],
    },
    survey,
    version: cluster?.nodes[0]?.version ?? dir?.clusterVersion ?? null,
    etcdctlFlags,
    // Nodes whose dirs were not seen get the same steps, which are then shown once.
    nonce: dir?.wal ? `${dir.wal.memberId}-${dir.wal.lastIndex}` : "node",
  };
}

/** A step that no operation stands for. */
export function step(text: string, command?: Code): Step {
  return { text, command: command?.code ?? null };
}

/** A recipe's steps for this node, or else why there are none yet. Other nodes get their own. */
export function stepsOf(context: Case, recipe: (node: EtcdNode) => Operation[]): Step[] {
  const node = nodeOf(context);
  const isOwn = (operation: Operation): boolean =>
    operation.kind !== "stop" || operation.node.name === node.name;
  return orRefusal(
    () => renderCommands(siteOf(context), recipe(node).filter(isOwn)),
    (reason) => [step(`Change nothing yet: ${reason}. Then run this again.`)],
  );
}
