import { type Adoption, adopt } from "../cluster/adopt.ts";
import { refuseStranger } from "../cluster/agents/secret.ts";
import type { Conditions } from "../discovery/entries/conditions.ts";
import type { Written } from "../discovery/entries/history.ts";
import { hashKey, keyMatches, randomKey } from "../discovery/keys.ts";
import type { Rotation } from "../discovery/lifecycle.ts";
import { isCarriedOut, noteOrder, type Order, requireLife } from "../discovery/orders.ts";
import { randomId } from "../discovery/paths.ts";
import type { Requester } from "../discovery/policy.ts";
import { type Cause, Refusal, unauthorized } from "../discovery/refusal.ts";
import { requireToken } from "../discovery/token.ts";
import { auditOf } from "../fleet/audit.ts";
import type { AuditEvent, AuditKind } from "../fleet/audit-event.ts";
import {
  authorOf,
  type Caller,
  type KeyHolder,
  type Keyring,
  mayManage,
  needsFleetKey,
} from "../fleet/keyring.ts";
import { keepsReadUrl } from "../fleet/read-url.ts";
import { type Records, whileLive } from "../fleet/records.ts";
import { retag, type TagChanges } from "../fleet/retag.ts";
import { OrderLimit } from "./order-limit.ts";
import { orderRules } from "./order-rules.ts";
import type { Applied, Outcome, Registry } from "./registry.ts";

/** Who gives an order, and for which life. */
export type KeyedOrder = Caller & Order;

/** What an order does. */
export type OrderRule<Result = void> = (records: Records, requester: Requester) => Outcome<Result>;

function hasKey({ token, tags }: Records, { key }: Caller, holder: KeyHolder | undefined): boolean {
  return mayManage(holder, tags) || keyMatches(key, token.keyHash);
}

function requireKey(records: Records, caller: Caller, holder: KeyHolder | undefined): void {
  if (hasKey(records, caller, holder)) return;
  const [code, fault]: [Cause["code"], string] = holder
    ? [
        "not-allowed",
        `this token does not belong to ${holder.team}${records.tags.stranger ? ` (\`muster token edit URL --owner ${holder.team} --token-key ITS_KEY\` claims it)` : ""}`,
      ]
    : caller.key === undefined
      ? ["key-missing", "no key was given"]
      : ["key-wrong", "the key is wrong"];
  throw unauthorized(
    code,
    fault,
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

  reset(id: string, order: KeyedOrder, force: boolean): Promise<Records> {
    return this.apply(id, "reset", { ...order, signature: "reset" }, (records, requester) =>
      orderRules.reset(records, requester, { force }),
    );
  }

  adopt(id: string, order: KeyedOrder, report: Adoption, force: boolean): Promise<Records> {
    const signature = `adopt ${report.clusterId}`;
    return this.apply(id, "adopted", { ...order, signature }, (records, requester) =>
      adopt(whileLive(records), report, force, requester),
    );
  }

  /** Resolves to the successor, which is the same one each time. A repeat can still end the read URL, and does so only once. */
  async rotate(
    id: string,
    order: KeyedOrder,
    rotation: Rotation,
    endsReadUrl = false,
  ): Promise<Records> {
    const proposed = randomId();
    const retired = await this.apply(id, "rotated", order, (records, requester) =>
      orderRules.rotate(records, requester, {
        ...rotation,
        orderId: order.orderId,
        successorId: proposed,
      }),
    );
    const successor = await this.#registry.store.get(retired.token.tombstone?.successor ?? "");
    if (!successor) {
      throw new Refusal(
        "conflict",
        "this token was rotated, and its successor has since been deleted: make a token at /new",
      );
    }
    // A key or an owner that the successor has since dropped must not learn its URL.
    if (successor.token.id !== proposed) await this.requireKey(successor, order);
    if (!endsReadUrl) return successor;
    const { lifeId, ...forAnyLife } = order;
    return this.apply(successor.token.id, "read-url-replaced", forAnyLife, (records, requester) =>
      keepsReadUrl(records) ? orderRules["read-url"](records, requester) : {},
    );
  }

  async delete(id: string, order: KeyedOrder): Promise<void> {
    await this.#carryOut(id, "deleted", order, true, orderRules.delete);
  }

  /** A key is never shown again, so a repeat makes another, whatever its order's id. */
  async rekey(
    id: string,
    { orderId, ...order }: KeyedOrder,
  ): Promise<{ records: Records; key: string }> {
    const key = randomKey();
    const records = await this.apply(id, "rekeyed", order, (records, requester) =>
      orderRules.rekey(records, requester, { keyHash: hashKey(key) }),
    );
    return { records, key };
  }

  /**
   * A token's own key may change only its labels: with a name, it could pose as the token that a playbook asks for.
   * A team claims a stranger's token by showing that key beside its own, as the URL alone must give no power over it.
   */
  async retag(
    id: string,
    order: KeyedOrder,
    { tokenKey, ...changes }: TagChanges & { tokenKey?: string | undefined },
  ): Promise<Records> {
    const holder = await this.#keyring.identify(order);
    if (!holder && (changes.name !== undefined || changes.owner !== undefined))
      throw needsFleetKey("changing a token's name or owner");
    const owner =
      holder && changes.owner !== undefined
        ? ((await this.#keyring.ownerFor(holder, changes.owner ?? "admin")) ?? null)
        : undefined;
    return this.applyByUrl(id, "edited", order, (records, requester) => {
      const isClaim = owner && records.tags.stranger && keyMatches(tokenKey, records.token.keyHash);
      if (!isClaim) requireKey(records, order, holder);
      return orderRules.edit(records, requester, { ...changes, owner });
    });
  }

  async deleteEntry(
    id: string,
    order: KeyedOrder,
    request: Conditions & { key: string },
  ): Promise<Written> {
    const { result } = await this.#carryOut(
      id,
      "entry-removed",
      order,
      false,
      (records, requester) => orderRules["remove-entry"](records, requester, request),
    );
    return result;
  }

  /** Refuses a caller who has no key for the token. */
  async requireKey(records: Records, caller: Caller): Promise<void> {
    requireKey(records, caller, await this.#keyring.identify(caller));
  }

  /** Refuses a caller who has neither the token's secret, if there is one, nor a key for the token. */
  async requireSecret(
    records: Records,
    agentKeys: readonly string[],
    caller: Caller,
  ): Promise<void> {
    const refusal = refuseStranger(records, agentKeys, this.#registry.moment().now);
    if (refusal && !hasKey(records, caller, await this.#keyring.identify(caller))) throw refusal;
  }

  /** Applies a rule to a token in the life that is meant, if the caller has its key, its team's or the admin's. */
  async apply(id: string, kind: AuditKind, order: KeyedOrder, rule: OrderRule): Promise<Records> {
    return requireToken((await this.#carryOut(id, kind, order, true, rule)).records);
  }

  /** The same for what the URL alone allows. A key only tells who it was. */
  async applyByUrl(
    id: string,
    kind: AuditKind,
    order: KeyedOrder,
    rule: OrderRule,
  ): Promise<Records> {
    return requireToken((await this.#carryOut(id, kind, order, false, rule)).records);
  }

  async #carryOut<Result>(
    id: string,
    kind: AuditKind,
    given: KeyedOrder,
    needsKey: boolean,
    rule: OrderRule<Result>,
  ): Promise<Applied<Result>> {
    const order = { kind, ...given };
    const holder = await this.#keyring.identify(order);
    if (!holder) await this.#limit.admit(order.source);
    let audit: AuditEvent[] = [];
    const applied = await this.#registry.apply<Result>(id, (current, { now }) => {
      const records = requireToken(current);
      // Before the key, as a path that was made again has another. The life is no secret.
      requireLife(records.token, order);
      // The order may have taken the token from its own key. Its id proves who asks, as a life does not.
      const isRepeat = isCarriedOut(records.token, order);
      if (needsKey && !(isRepeat && order.orderId)) requireKey(records, order, holder);
      audit = [];
      if (isRepeat) return {};
      const requester = { source: order.source, now };
      // A stranger's pin does not hold for good, so the admin's claims the token.
      const isClaim = holder && kind === "pinned" && records.tags.stranger;
      const claimed = isClaim ? retag(records, { owner: null }, requester) : undefined;
      const outcome = { ...claimed, ...rule(claimed ?? records, requester) };
      audit = auditOf(outcome, records, kind, authorOf(order, holder, records.token), now);
      if (outcome.token) outcome.token = noteOrder(outcome.token, records.token, order);
      return { ...outcome, audit, needsNoRoom: mayManage(holder, records.tags) };
    });
    if (!holder && audit.length > 0) await this.#limit.count(order.source);
    return applied;
  }
}
