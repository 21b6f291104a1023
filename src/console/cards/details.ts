import type { TokenView } from "../../api/token-view.ts";
import type { TokenAction } from "../dialogs/orders.ts";
import { type Child, h } from "../parts/dom.ts";
import { card, copyable } from "../parts/widgets.ts";
import { ago, ahead } from "../parts/words.ts";
import { auditReferenceOf } from "../pasted.ts";
import { auditPageOf } from "../routes.ts";

/** What the card is drawn from. */
export interface Details {
  facts: [term: string, value: string][];
  readUrl: string | null;
  isRotated: boolean;
  auditPage: string;
}

function expiryOf({ expiresAt, pinned }: TokenView): string {
  if (expiresAt) return `${ahead(expiresAt)}, unless used`;
  return pinned ? "Never: pinned" : "Never";
}

/** A token's details. */
export function detailsOf(view: TokenView): Details {
  const { clusterId, size, targetSize, life, endedAt, readUrl } = view;
  const snapshot = view.health.snapshot;
  return {
    facts: [
      ["Cluster id", clusterId ?? (endedAt ? "None" : "Not known yet")],
      ["Size", targetSize === size ? String(size) : `${size}, target ${targetSize}`],
      ["Life", String(life)],
      ["Secret", view.secretId ? "Yes: only its nodes have it" : "None known"],
      ...(snapshot ? [["Last snapshot", ago(snapshot.at)] satisfies [string, string]] : []),
      endedAt ? ["Ended", ago(endedAt)] : ["Expires", expiryOf(view)],
    ],
    readUrl: endedAt ? null : readUrl,
    isRotated: view.state === "rotated",
    auditPage: auditPageOf({ token: auditReferenceOf(view.token) }),
  };
}

/** The facts of a token, its rarer orders, and the URL that only reads it. */
export function detailsCard(
  { facts, readUrl, isRotated, auditPage }: Details,
  ask: (action: TokenAction) => void,
): Child {
  const button = (action: TokenAction, label: string): HTMLElement =>
    h("button", { type: "button", class: "small", click: () => ask(action) }, label);
  return card(
    "Details",
    h(
      "dl",
      { class: "facts" },
      facts.map(([term, value]) => h("div", {}, h("dt", {}, term), h("dd", {}, value))),
    ),
    h(
      "div",
      { class: "row tight" },
      !isRotated && [button("edit", "Edit name and labels"), button("rekey", "Replace the key")],
      h("a", { href: auditPage }, "Who did what"),
    ),
    readUrl && [
      h("h3", {}, "Read URL"),
      copyable(readUrl, "the read URL"),
      h(
        "div",
        { class: "row tight spread" },
        h(
          "p",
          { class: "muted" },
          "Give it to muster proxy, on an application’s host, and to Prometheus. It tells where the members are, and can change nothing.",
        ),
        button("read-url", "Replace the read URL"),
      ),
    ],
  );
}
