import type { TokenView } from "../../api/token-view.ts";
import { relateLife } from "../../discovery/life-id.ts";
import type { Facts } from "../facts.ts";

/** The token, if it stands for the cluster that this node is in. Any other has no say over it. */
export function governingView(
  { view, record }: Pick<Facts, "view" | "record">,
  clusterId: string | null,
): TokenView | null {
  const isOwn =
    view?.state === "complete" &&
    view.clusterId === clusterId &&
    (!record || relateLife(record, view) === "current");
  return isOwn ? view : null;
}
