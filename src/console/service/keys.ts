import type { TokenView } from "../../api/token-view.ts";
import type { Secret } from "../../secret/secret.ts";

const fleetKeyItem = "muster-fleet-key";
const fleetTeamItem = "muster-fleet-team";
const unsavedItem = "muster-unsaved-keys";

/** A token with its new key, which the service never shows again. */
export type CreatedToken = Pick<TokenView, "token" | "name"> & {
  /** None once it is known to work no longer. */
  key?: string | undefined;
  /** Made in this tab together with the token, and never sent. */
  secret?: Secret | undefined;
  /** The key is new, but the token is not. */
  isRekeyed?: boolean | undefined;
};

/** What pages say of the fleet key: a team's or the admin's, which lists tokens and works on all that it lists. */
export const fleetKeyWords = {
  label: "Team or admin key",
  origin:
    "A team gets its key from the admin. The admin's is from --admin-key, or in the admin.key file that the service's log names.",
  toOrder: "The token's own key, its team's, or the admin's.",
  forget: "Forget the key",
} as const;

/** The key that last worked on each token, which may be the fleet key. A reload forgets them. */
const usedKeys = new Map<string, string>();

/** Sends `change` when the fleet key, its team or an unsaved key changes. */
export const keyChanges = new EventTarget();

function announce(): void {
  keyChanges.dispatchEvent(new Event("change"));
}

/** The fleet key, which is kept for as long as the tab is open. Empty if there is none. */
export function fleetKey(): string {
  return sessionStorage.getItem(fleetKeyItem) ?? "";
}

/** Keeps the fleet key. */
export function setFleetKey(key: string): void {
  sessionStorage.setItem(fleetKeyItem, key);
  sessionStorage.removeItem(fleetTeamItem);
  announce();
}

/** The team whose key is held: null for the admin, and undefined until the service has said. */
export function fleetTeam(): string | null | undefined {
  const stored = sessionStorage.getItem(fleetTeamItem);
  return stored === null ? undefined : stored || null;
}

/** Notes whose a key is, if it is still the fleet key. */
export function setFleetTeam(key: string, team: string | null): void {
  if (key !== fleetKey() || team === fleetTeam()) return;
  sessionStorage.setItem(fleetTeamItem, team ?? "");
  announce();
}

/** Forgets the fleet key, and every key that was used in a dialog, as any of them may be the same. */
export function forgetFleetKey(): void {
  sessionStorage.removeItem(fleetKeyItem);
  sessionStorage.removeItem(fleetTeamItem);
  usedKeys.clear();
  announce();
}

/** Forgets a key that no longer works, wherever it is kept. An unsaved secret does not depend on it, and stays. */
export function forgetKey(dead: string): void {
  if (dead === fleetKey()) forgetFleetKey();
  for (const [token, key] of usedKeys) if (key === dead) usedKeys.delete(token);
  setUnsaved(
    unsavedTokens()
      .map((each) => (each.key === dead ? { ...each, key: undefined } : each))
      .filter(({ key, secret }) => key ?? secret),
  );
}

/** The tokens made in this tab whose keys nobody has said are saved. They outlast a reload. */
export function unsavedTokens(): CreatedToken[] {
  return JSON.parse(sessionStorage.getItem(unsavedItem) ?? "[]");
}

/** One of `unsavedTokens`. */
export function unsavedToken(name: string): CreatedToken | undefined {
  return unsavedTokens().find(({ token }) => token === name);
}

function setUnsaved(tokens: CreatedToken[]): void {
  sessionStorage.setItem(unsavedItem, JSON.stringify(tokens));
  announce();
}

/** Keeps a token's new key until it is saved, in place of any earlier one. An unsaved secret stays. */
export function keepUnsaved(created: CreatedToken): void {
  const { token, name, key, isRekeyed } = created;
  const secret = created.secret ?? unsavedToken(token)?.secret;
  const others = unsavedTokens().filter((each) => each.token !== token);
  setUnsaved([...others, { token, name, key, secret, isRekeyed }]);
  usedKeys.delete(token);
}

/** A key has been saved, or is not wanted. */
export function dropUnsaved(name: string): void {
  setUnsaved(unsavedTokens().filter(({ token }) => token !== name));
}

/** An unsaved key and secret follow their token to a new name or a successor. What the successor has already is newer. */
export function moveUnsaved(id: string, { token, name }: TokenView): void {
  const [moved, present] = [unsavedToken(id), unsavedToken(token)];
  if (!moved) return;
  const others = unsavedTokens().filter((each) => each.token !== id && each.token !== token);
  setUnsaved([...others, { ...moved, ...present, token, name }]);
}

/** Forgets what a deletion has made useless. A successor shares the key, and nodes may have the secret. */
export function noteDeletion({ token, state, lineage }: TokenView): void {
  const key = unsavedToken(token)?.key;
  if (state === "unused" && lineage.length === 0) dropUnsaved(token);
  else if (key && state !== "rotated") forgetKey(key);
}

/** Remembers a key for a token's dialogs. */
export function rememberKey(token: string, key: string): void {
  usedKeys.set(token, key);
}

/** The key to fill in for a token, or none. The fleet key leads where it works, as the audit log then names its holder. */
export function keyFor({ token, owner }: TokenView): string {
  const team = fleetTeam();
  if (team === null || (team !== undefined && team === owner)) return fleetKey();
  return usedKeys.get(token) ?? unsavedToken(token)?.key ?? fleetKey();
}
