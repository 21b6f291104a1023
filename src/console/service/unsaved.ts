import type { ShownToken } from "../../api/token-view.ts";
import { call, hasCode, isKeyRefused, pathOf } from "./call.ts";
import { type CreatedToken, forgetKey } from "./keys.ts";

/** What has become of a token since this tab got its key. */
export interface Fate {
  /** The token, or the successor that the key leads to. None if the service knows none. */
  view: ShownToken | undefined;
  isKeyReplaced: boolean;
}

/** Asks the service, and forgets a key that it refuses. */
export async function readFate({ token, key }: CreatedToken): Promise<Fate> {
  try {
    const view = await call<ShownToken>(
      `${pathOf(token)}${key ? "/latest" : ""}`,
      key ? { key } : {},
    );
    return { view, isKeyReplaced: !key };
  } catch (error) {
    if (hasCode(error, "token-not-found")) return { view: undefined, isKeyReplaced: !key };
    if (!key || !isKeyRefused(error)) throw error;
    forgetKey(key);
    return readFate({ token, name: null });
  }
}
