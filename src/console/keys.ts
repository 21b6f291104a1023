const adminKeyItem = "muster-admin-key";

/** Tokens' own keys, which are kept only until the page is left. */
export const tokenKeys = new Map<string, string>();

/** The admin key, which is kept for as long as the tab is open. */
export function adminKey(): string {
  return sessionStorage.getItem(adminKeyItem) ?? "";
}

/** Keeps the admin key; an empty one forgets it. */
export function setAdminKey(key: string): void {
  sessionStorage.setItem(adminKeyItem, key);
}
