import { type Child, h } from "../parts/dom.ts";
import { listPageOf } from "../routes.ts";

/** A token's owner, and its labels as `KEY=VALUE`. */
export interface ShownTags {
  owner: string | null;
  labels: string[];
}

/** Each tag leads to the tokens that share it. */
export function tagList({ owner, labels }: ShownTags): Child {
  const links = [
    ...(owner ? [h("a", { class: "owner", href: listPageOf({ owner }) }, `Team ${owner}`)] : []),
    ...labels.map((label) => h("a", { href: listPageOf({ label }) }, label)),
  ];
  return links.length > 0 && h("div", { class: "tags" }, links);
}
