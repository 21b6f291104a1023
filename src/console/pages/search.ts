import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { hasCode, isKeyRefused } from "../service/call.ts";
import { fleetInterval } from "../service/fleet.ts";
import { useFollowed } from "../service/follow.ts";
import type { Forget } from "./keyed.tsx";

const typingPause = 200;

/** A paged list that the fleet key may see. */
interface Searching<Place, Page> {
  placeAt(hash: string): Place;
  /** The place that the fields mean as they are typed. */
  tidy(typed: Place): Place;
  addressOf(place: NoInfer<Place>): string;
  read(place: Place): Promise<Page>;
  forget: Forget;
}

/** Where the person is in such a list, and what is there. */
export interface Search<Place, Page> {
  /** The fields as they are typed. */
  typed: Place;
  /** Changes fields. The service is asked once typing pauses. */
  type(change: Partial<Place>): void;
  /** The same, at once. */
  go(change: Partial<Place>): void;
  /** What is at this place, and never at an earlier one. */
  page: Page | undefined;
  /** The last that came, for what is the same at every place. */
  lastPage: Page | undefined;
  /** Why the service will not answer this search. */
  refusal: Error | undefined;
  /** Why the service has not answered. */
  error: Error | undefined;
}

/** Follows a place in a list. The place is in the address, so that a reload and Back return to it. */
export function useSearch<Place extends { cursors: string[] }, Page>(
  searching: Searching<Place, Page>,
): Search<Place, Page> {
  const { placeAt, tidy, addressOf, read, forget } = searching;
  const [typed, setTyped] = useState(() => placeAt(location.hash));
  const [asked, setAsked] = useState(typed);
  const [wanted, question] = [addressOf(tidy(typed)), addressOf(tidy(asked))];
  useEffect(() => {
    const pause = setTimeout(() => setAsked(typed), typingPause);
    return () => clearTimeout(pause);
  }, [typed]);
  useLayoutEffect(() => history.replaceState(null, "", question), [question]);
  const { data, lastData, error } = useFollowed({
    question,
    interval: fleetInterval,
    read: () => read(tidy(asked)),
    onError: (failure) => isKeyRefused(failure) && forget(failure),
  });
  const changed = (change: Partial<Place>): Place => ({ ...typed, cursors: [], ...change });
  const isRefused = hasCode(error, "invalid-request", "not-allowed");
  const isAsked = wanted === question;
  return {
    typed,
    type: (change) => setTyped(changed(change)),
    go(change: Partial<Place>): void {
      setTyped(changed(change));
      setAsked(changed(change));
    },
    page: isAsked && !isRefused ? data : undefined,
    lastPage: lastData,
    refusal: isAsked && isRefused ? error : undefined,
    error: isRefused ? undefined : error,
  };
}
