import type { ComponentChildren } from "preact";
import type { TokenView } from "../../api/token-view.ts";
import { labelPairs } from "../../fleet/tags.ts";
import { listPageOf } from "../routes.ts";

/** A token's owner and labels. Each leads to the tokens that share it. */
export function TagList({ owner, labels }: Pick<TokenView, "owner" | "labels">): ComponentChildren {
  const pairs = labelPairs(labels);
  if (!owner && pairs.length === 0) return null;
  return (
    <div class="tags">
      {owner && <a class="owner" href={listPageOf({ owner })}>{`Team ${owner}`}</a>}
      {pairs.map((label) => (
        <a key={label} href={listPageOf({ label })}>
          {label}
        </a>
      ))}
    </div>
  );
}
