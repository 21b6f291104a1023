import type { ClusterReport } from "../cluster/agents/requests.ts";
import { adopt } from "../cluster/membership.ts";
import { type DeleteRequest, deleteEntry } from "../discovery/entries/delete.ts";
import type { Written } from "../discovery/entries/history.ts";
import { hashKey, keyMatches, randomKey } from "../discovery/keys.ts";
import { type Requester, type Rotation, rekey, reset, rotate } from "../discovery/lifecycle.ts";
import { carryOutOnce, type Order, requireLife } from "../discovery/orders.ts";
import { randomId } from "../discovery/paths.ts";
import { Refusal } from "../discovery/refusal.ts";
import { type Outcome, requireLive, requireToken, type Token } from "../discovery/token.ts";
import { audited } from "../fleet/audit.ts";
import type { AuditKind } from "../fleet/audit-event.ts";
import {
  authorOf,
  type Caller,
  type KeyHolder,
  type Keyring,
  mayManage,
  needsFleetKey,
} from "../fleet/keyring.ts";
import { retag, type TagChanges } from "../fleet/retag.ts";
import { OrderLimit } from "./order-limit.ts";
import type { Registry } from "./registry.ts";

/** Who gives an order, and for which life. */
export type KeyedOrder = Caller & Order;

type OrderRule<Result> = (token: Token, requester: Requester) => Outcome<Result>;

function requireKey(token: Token, { key }: Caller, holder: KeyHolder | undefined): void {
  if (mayManage(holder, token) || keyMatches(key, token.keyHash)) return;
  const fault = holder
    ? `this token does not belong to ${holder.team}`
    : key === undefined
      ? "no key was given"
      : "the key is wrong";
  throw new Refusal(
    "unauthorized",
    `${fault}: this needs the token's own key (the X-Muster-Key header from when it was made), its team's key or the admin key, as \`Authorization: Bearer KEY\`, or to the command as --key or DISC_KEY`,
  );
}

/** Carries out orders, by any route, and records each in its own transaction. */
export class Operator {
  readonly #registry: Registry;
  readonly #keyring: Keyring;
  readonly #limit: OrderLimit;

  constructor(registry: Registry, keyring: Keyring, mintRate: number) {
    this.#limit = new OrderLimit(mintRate);
    this.#registry = registry;
    this.#keyring = keyring;
  }

  reset(name: string, order: KeyedOrder, force: boolean): Promise<Token> {
    return this.#applyOnce(name, "reset", { ...order, signature: "reset" }, (token, requester) =>
      reset(token, force, requester),
    );
  }

  adopt(name: string, order: KeyedOrder, cluster: ClusterReport, force: boolean): Promise<Token> {
    const signature = `adopt ${cluster.clusterId}`;
    return this.#applyOnce(name, "adopted", { ...order, signature }, (token, requester) =>
      adopt(requireLive(token), cluster, force, requester),
    );
  }

  /** Resolves to the successor, which is the same one each time. */
  async rotate(name: string, order: KeyedOrder, rotation: Rotation): Promise<Token> {
    const proposed = randomId();
    const successorName = await this.apply(name, "rotated", order, (token, requester) =>
      rotate(token, proposed, rotation, requester),
    );
    const successor = await this.#registry.store.get(successorName);
    if (!successor) {
      throw new Refusal(
        "conflict",
        "this token was rotated, and its successor has since been deleted: make a token at /new",
      );
    }
    // A key or an owner that the successor has since dropped must not learn its URL.
    if (successorName !== proposed)
      requireKey(successor, order, await this.#keyring.identify(order));
    return successor;
  }

  delete(name: string, order: KeyedOrder): Promise<void> {
    return this.apply(name, "deleted", order, () => ({ result: undefined, token: null }));
  }

  async rekey(name: string, order: KeyedOrder): Promise<{ token: Token; key: string }> {
    const key = randomKey();
    const token = await this.apply(name, "rekeyed", order, (current, requester) =>
      rekey(current, hashKey(key), requester),
    );
    return { token, key };
  }

  /** A token's own key may change only its labels: with a name, it could pose as the token that a playbook asks for. */
  async retag(name: string, order: KeyedOrder, changes: TagChanges): Promise<Token> {
    const holder = await this.#keyring.identify(order);
    if (!holder && (changes.alias !== undefined || changes.owner !== undefined))
      throw needsFleetKey("changing a token's name or owner");
    const owner =
      holder && changes.owner !== undefined
        ? ((await this.#keyring.ownerFor(holder, changes.owner ?? "admin")) ?? null)
        : undefined;
    return this.apply(name, "edited", order, (token, requester) =>
      retag(token, { ...changes, owner }, requester),
    );
  }

  deleteEntry(
    name: string,
    caller: Caller,
    request: Omit<DeleteRequest, "source">,
  ): Promise<Written> {
    return this.applyByUrl(name, "entry-removed", caller, (token, { source, now }) =>
      deleteEntry(requireLive(token), { ...request, source }, now),
    );
  }

  /** Applies a rule to a token in the life that is meant, if the caller has its key, its team's or the admin's. */
  async apply<Result>(
    name: string,
    kind: AuditKind,
    order: KeyedOrder,
    rule: OrderRule<Result>,
  ): Promise<Result> {
    const holder = await this.#keyring.identify(order);
    return this.#record(name, kind, order, holder, (token, requester) => {
      requireKey(token, order, holder);
      return rule(token, requester);
    });
  }

  /** The same for what the URL alone allows. A key only tells who it was. */
  async applyByUrl<Result>(
    name: string,
    kind: AuditKind,
    order: KeyedOrder,
    rule: OrderRule<Result>,
  ): Promise<Result> {
    return this.#record(name, kind, order, await this.#keyring.identify(order), rule);
  }

  #applyOnce(
    name: string,
    kind: AuditKind,
    order: KeyedOrder,
    rule: OrderRule<Token>,
  ): Promise<Token> {
    return this.apply(name, kind, order, (token, requester) =>
      carryOutOnce(token, order, () => rule(token, requester)),
    );
  }

  async #record<Result>(
    name: string,
    kind: AuditKind,
    order: KeyedOrder,
    holder: KeyHolder | undefined,
    rule: OrderRule<Result>,
  ): Promise<Result> {
    if (!holder) await this.#limit.admit(order.source);
    let isRecorded = false;
    const result = await this.#registry.apply(name, (current, { now }) => {
      const token = requireToken(current);
      // Before the key, as a name that was made again has another. The life is no secret.
      requireLife(token, order);
      const outcome = rule(token, { source: order.source, now });
      const recorded = audited(outcome, token, kind, authorOf(order, holder, token), now);
      isRecorded = recorded.audit !== undefined;
      return recorded;
    });
    if (!holder && isRecorded) await this.#limit.count(order.source);
    return result;
  }
}
