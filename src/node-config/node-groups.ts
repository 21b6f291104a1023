import { dirname } from "node:path";
import { sharesUrl } from "../etcd/peer.ts";
import { areOfOneCluster } from "./checks/across-nodes.ts";
import type { Contents } from "./formats/contents.ts";
import { limits } from "./limits.ts";
import type { NodeConfig } from "./node-config.ts";

const hasBootstrap = ({ settings }: NodeConfig): boolean =>
  ["initial-cluster", "discovery", "discovery-token"].some((name) => name in settings);

/** Whether the file is by its nature a layer over another of those given. */
function isLayer(part: Partial<Contents>, all: Partial<Contents>[]): boolean {
  const [unit] = part.units?.filter(({ isGiven }) => isGiven) ?? [];
  if (unit?.dropIn) {
    const others = all.filter((other) => other !== part).flatMap(({ units }) => units ?? []);
    return (
      unit.name !== null &&
      others.some((other) => other.dropIn && dirname(other.dropIn) === dirname(unit.dropIn ?? ""))
    );
  }
  const services = part.starters?.filter(({ source }) => source.kind === "compose") ?? [];
  return (
    services.length > 0 &&
    !services.some(({ layers }) => layers.some((layer) => layer.image ?? layer.build))
  );
}

/**
 * Sorts given files by node. Files of one kind that each name another member of one cluster are a
 * node each, with the other files under all of them. Any others are layers, and stay together.
 */
export function groupByNode<Part extends Partial<Contents>>(
  parts: Part[],
  describe: (parts: Part[]) => NodeConfig[],
): Part[][] {
  if (parts.length < 2 || parts.length > limits.parts) return [parts];
  const own = parts.flatMap((part) => {
    const [config, ...others] = isLayer(part, parts) ? [] : describe([part]);
    if (!config?.name || config.peerUrls.length === 0 || others.length > 0) return [];
    const kind = `${config.files[0]?.kind} ${Boolean(part.units?.[0]?.dropIn)}`;
    return [{ part, kind, isComplete: hasBootstrap(config) }];
  });
  const isAlike = (key: "kind" | "isComplete"): boolean =>
    new Set(own.map((file) => file[key])).size === 1;
  // Of two files, one that lacks what the other has is a layer over it.
  const areNodes = own.length > 2 || (own.length === 2 && isAlike("isComplete"));
  if (!areNodes || !isAlike("kind")) return [parts];
  const groups = own.map(({ part }) =>
    parts.filter((other) => other === part || !own.some((file) => file.part === other)),
  );
  const nodes = groups.flatMap(describe);
  const areTwo = (a: NodeConfig, b: NodeConfig): boolean =>
    a.name !== b.name && !sharesUrl(a, b) && areOfOneCluster(a, b);
  return nodes.some((a) => nodes.some((b) => areTwo(a, b))) ? groups : [parts];
}
