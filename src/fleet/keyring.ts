import { hashKey, keyMatches, randomKey } from "../discovery/keys.ts";
import { Refusal, unauthorized } from "../discovery/refusal.ts";
import type { Token } from "../discovery/token.ts";
import { type Author, auditEvent } from "./audit.ts";
import type { AuditEvent } from "./audit-event.ts";
import { isSameName, type Tags } from "./tags.ts";

/** Who asks, and why. */
export interface Caller {
  source: string;
  key?: string | undefined;
  reason?: string | undefined;
}

/** Whose key reaches beyond one token: a team's, or with no team the admin's. */
export interface KeyHolder {
  team?: string;
}

/** A team's key as it is stored. A revoked one stays, so that it is refused by name. */
export interface TeamKey {
  hash: string;
  name: string;
  createdAt: number;
  revokedAt: number | null;
}

/** Where team keys are kept. Each change is stored with its event, or not at all. */
export interface KeyStore {
  find(hash: string): Promise<TeamKey | undefined>;
  /** By name, and then oldest first. */
  list(): Promise<TeamKey[]>;
  /** Resolves to false if it is known already, or if it and another key of its team would both be valid. */
  add(key: TeamKey, event?: AuditEvent): Promise<boolean>;
  /** Resolves to false if it was revoked already. */
  revoke(hash: string, at: number, event?: AuditEvent): Promise<boolean>;
}

/** What a keyring is built from. */
export interface KeyringOptions {
  store: KeyStore;
  adminKeyHash: string;
  now(): number;
  /** Told of each audit event once it is stored. */
  onAudit?: (event: AuditEvent) => void;
}

/** Whether a key's holder may see and manage a token. */
export function mayManage(holder: KeyHolder | undefined, { owner }: Tags): boolean {
  return holder !== undefined && (holder.team === undefined || isSameName(holder.team, owner));
}

/** A caller as the audit log names it. */
export function authorOf(caller: Caller, holder: KeyHolder | undefined, token?: Token): Author {
  if (holder) return { ...caller, actor: holder.team ?? "admin" };
  if (token && keyMatches(caller.key, token.keyHash)) return { ...caller, actor: "token" };
  // A key is masked in the record, so a made-up one could blank out any word of it.
  return { source: caller.source, reason: caller.reason, actor: "anonymous" };
}

/** The refusal of a caller who lacks the admin's key or a team's. */
export function needsFleetKey(what: string): Refusal {
  return unauthorized(
    "needs-fleet-key",
    "this needs a team's key or the admin's",
    `${what} needs a team's key or the admin's, as \`Authorization: Bearer KEY\``,
  );
}

/** Knows whose a key is. Nothing is cached, so a revoked key fails at once on every replica. */
export class Keyring {
  readonly #options: KeyringOptions;

  constructor(options: KeyringOptions) {
    this.#options = options;
  }

  /** Nobody, for no key or one that is not known here, such as a token's. A revoked key is refused. */
  async identify({ key }: Pick<Caller, "key">): Promise<KeyHolder | undefined> {
    if (key === undefined) return undefined;
    if (keyMatches(key, this.#options.adminKeyHash)) return {};
    const found = await this.#options.store.find(hashKey(key));
    if (!found) return undefined;
    if (found.revokedAt === null) return { team: found.name };
    throw unauthorized(
      "key-revoked",
      `this key of ${found.name} was revoked at ${new Date(found.revokedAt).toISOString()}: ask the admin for a new one`,
    );
  }

  /** Refuses anyone but the admin and the teams. */
  async require(caller: Caller, what: string): Promise<KeyHolder> {
    const holder = await this.identify(caller);
    if (holder) return holder;
    throw needsFleetKey(what);
  }

  /** The team that a holder means by an owner's name: its own by default, and none by `admin`. */
  async ownerFor(holder: KeyHolder, asked: string | undefined): Promise<string | undefined> {
    if (asked === undefined || isSameName(asked, holder.team ?? "admin")) return holder.team;
    if (holder.team !== undefined)
      throw unauthorized("not-allowed", "only the admin key can act for another owner");
    const team = (await this.#keysOf(asked))[0]?.name;
    if (team !== undefined) return team;
    throw new Refusal("invalid-request", `there is no team ${asked}: \`muster key new\` makes one`);
  }

  /** Whether a name is a team's, or `admin`. */
  async isOwner(name: string): Promise<boolean> {
    return isSameName(name, "admin") || (await this.#keysOf(name)).length > 0;
  }

  async list(caller: Caller): Promise<TeamKey[]> {
    await this.requireAdmin(caller);
    return this.#options.store.list();
  }

  /** Makes a team's key. After a revocation, the new key has the team's tokens. */
  async create(asked: string, caller: Caller): Promise<{ stored: TeamKey; key: string }> {
    const author = await this.requireAdmin(caller);
    const name = (await this.#keysOf(asked))[0]?.name ?? asked;
    const [key, now] = [randomKey(), this.#options.now()];
    const stored = { hash: hashKey(key), name, createdAt: now, revokedAt: null };
    const event = auditEvent(
      "key-created",
      { tags: { owner: name } },
      `the key of ${name}`,
      author,
      now,
    );
    if (await this.#options.store.add(stored, event)) {
      this.#options.onAudit?.(event);
      return { stored, key };
    }
    throw new Refusal(
      "name-taken",
      `${name} has a key already. To replace it, revoke it first: the new one keeps the team's tokens`,
    );
  }

  /** Revokes a team's key. A repeat changes nothing. */
  async revoke(name: string, caller: Caller): Promise<TeamKey> {
    const author = await this.requireAdmin(caller);
    const keys = await this.#keysOf(name);
    const found = keys.find(({ revokedAt }) => revokedAt === null) ?? keys.at(-1);
    if (!found) throw new Refusal("key-not-found", `there is no key named ${name}`);
    if (found.revokedAt !== null) return found;
    const now = this.#options.now();
    const event = auditEvent(
      "key-revoked",
      { tags: { owner: found.name } },
      `the key of ${found.name}`,
      author,
      now,
    );
    if (await this.#options.store.revoke(found.hash, now, event)) this.#options.onAudit?.(event);
    return { ...found, revokedAt: now };
  }

  async #keysOf(team: string): Promise<TeamKey[]> {
    return (await this.#options.store.list()).filter(({ name }) => isSameName(name, team));
  }

  /** Refuses anyone but the admin. */
  async requireAdmin(caller: Caller, what = "managing keys"): Promise<Author> {
    if (keyMatches(caller.key, this.#options.adminKeyHash)) return authorOf(caller, {});
    throw unauthorized(
      "needs-admin-key",
      "this needs the admin's key",
      `${what} needs \`Authorization: Bearer ADMIN_KEY\``,
    );
  }
}
