import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { parseTokenName } from "../../fleet/token-name.ts";
import { Loading } from "../parts/frames.tsx";
import { useLeaving } from "../parts/hooks.ts";
import { isNoToken, pageOfName } from "../service/fleet.ts";
import { fleetKey } from "../service/keys.ts";
import { TokenPage } from "./token.tsx";

/** The page at a token's address, which may hold a name instead. A token comes first, so that its own address always leads to it. */
export function TokenOrNamePage({ text }: { text: string }): JSX.Element {
  const [mayBeName, setMayBeName] = useState(fleetKey() !== "" && !!parseTokenName(text));
  const leaving = useLeaving();
  async function lookUp(): Promise<void> {
    const page = (await isNoToken(text)) && (await pageOfName(text));
    if (page && !leaving.aborted) location.replace(page);
    else setMayBeName(false);
  }
  useEffect(() => void (mayBeName && lookUp()), []);
  return mayBeName ? <Loading what="the token" /> : <TokenPage token={text} />;
}
