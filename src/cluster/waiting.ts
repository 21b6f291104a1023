import { callRoll, hasStopped, type Sightings } from "../discovery/entries/presence.ts";
import { type Absence, memberEntries, stateOf, type Token } from "../discovery/token.ts";
import { missingFounders } from "./absences.ts";

/** Who waits, as reports show it. */
export interface Waiting {
  /** By key: null where it cannot be known, and nothing where the question does not arise. */
  isWaiting: Map<string, boolean | null>;
  absences: Absence[];
}

/** Every node of a forming token, and of a complete one the founders that are still missing. */
export function whoWaits(token: Token, sightings: Sightings, now: number): Waiting {
  if (stateOf(token) === "forming") {
    const { presences, absences } = callRoll(token, sightings, now);
    const answers = memberEntries(token).map(({ key }): [string, boolean | null] => {
      const presence = presences.get(key);
      return [key, hasStopped(presence) ? false : presence === "waiting" || null];
    });
    return { isWaiting: new Map(answers), absences };
  }
  const absences = token.tombstone ? [] : missingFounders(token);
  const answers = absences.flatMap(({ keys, missing }) =>
    keys.map((key): [string, false | null] => [key, missing < keys.length ? null : false]),
  );
  return { isWaiting: new Map(answers), absences };
}
