import { useLayoutEffect, useState } from "preact/hooks";
import { useLatest, useListener } from "../parts/hooks.ts";

/** How long an answer may be overdue before what is shown stops counting as current. */
const patience = 4000;

/** What a live page asks the service. */
export interface Following<Data> {
  /** Names what `read` asks. When it changes, the last answer no longer counts. */
  question: string;
  interval: number;
  read(): Promise<Data>;
  onError?(error: Error): void;
}

/** What the service has said. */
export interface Followed<Data> {
  /** The last answer to the present question. */
  data: Data | undefined;
  /** The last answer to any question. */
  lastData: Data | undefined;
  /** Why there is no data, or why it can no longer be vouched for. */
  error: Error | undefined;
  /** Reads again at once, and drops any answer that is on its way. */
  refresh(): void;
}

/** Keeps asking for as long as the component is shown, and its tab is. */
export function useFollowed<Data>(following: Following<Data>): Followed<Data> {
  const { question, interval } = following;
  const latest = useLatest(following);
  const [answer, setAnswer] = useState<{ question: string; data: Data }>();
  const [failure, setFailure] = useState<{ question: string; error: Error }>();
  const [round, setRound] = useState(0);
  const refresh = (): void => setRound((last) => last + 1);
  useListener(document, "visibilitychange", () => document.hidden || refresh());

  useLayoutEffect(() => {
    let isWanted = true;
    async function ask(): Promise<void> {
      try {
        const data = await latest.current.read();
        if (!isWanted) return;
        setAnswer({ question, data });
        setFailure(undefined);
      } catch (error) {
        if (!isWanted) return;
        setFailure({ question, error: error as Error });
        latest.current.onError?.(error as Error);
      }
      setTimeout(() => isWanted && !document.hidden && ask(), interval);
    }
    void ask();
    return () => {
      isWanted = false;
    };
  }, [question, interval, round]);

  // A hidden tab reads nothing, so this also takes "healthy" out of its title.
  useLayoutEffect(() => {
    if (answer?.question !== question) return;
    const silence = { question, error: new Error("There is no news from the service.") };
    const overdue = setTimeout(() => setFailure((known) => known ?? silence), interval + patience);
    return () => clearTimeout(overdue);
  }, [answer, question, interval]);

  return {
    data: answer?.question === question ? answer.data : undefined,
    lastData: answer?.data,
    error: failure?.question === question ? failure.error : undefined,
    refresh,
  };
}
