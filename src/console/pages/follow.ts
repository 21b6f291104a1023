/** How long an answer may be overdue before what is shown stops counting as current. */
const patience = 4000;

/** What a live page reads, and how it shows that. */
interface Follower<Data> {
  interval: number;
  read(): Promise<Data>;
  draw(data: Data): void;
  /** What was drawn last can no longer be vouched for. */
  lose(error: Error): void;
}

/** Keeps a page current until the signal ends it. The result reads again at once, and drops any answer that is still on its way. */
export function follow<Data>(
  { interval, read, draw, lose }: Follower<Data>,
  signal: AbortSignal,
): () => void {
  let newestRequest = 0;
  let nextRead: number | undefined;
  let overdue: number | undefined;

  async function refresh(): Promise<void> {
    if (signal.aborted) return;
    clearTimeout(nextRead);
    const request = ++newestRequest;
    const isCurrent = (): boolean => !signal.aborted && request === newestRequest;
    try {
      const data = await read();
      if (!isCurrent()) return;
      clearTimeout(overdue);
      // A hidden tab reads nothing, so this also takes "healthy" out of its title.
      overdue = window.setTimeout(
        () => signal.aborted || lose(new Error("There is no news from the service.")),
        interval + patience,
      );
      draw(data);
    } catch (error) {
      if (!isCurrent()) return;
      clearTimeout(overdue);
      lose(error as Error);
    }
    nextRead = window.setTimeout(() => document.hidden || refresh(), interval);
  }

  document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal });
  void refresh();
  return refresh;
}
