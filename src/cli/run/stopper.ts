/** Aborts on a signal. With `--leave-on-stop`, SIGTERM first has the node leave its cluster. */
export class Stopper extends AbortController {
  /** Starts to leave the cluster; undefined if the node is to stay a member. */
  leave: () => Promise<void> | undefined = () => undefined;
  leaving: Promise<void> | undefined;

  listen(): void {
    for (const name of ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"] as const)
      process.on(name, () => {
        const stop = (): void => this.abort(name);
        // SIGHUP asks for a restart, and a second signal for a stop at once.
        if (name !== "SIGTERM" || this.leaving || this.signal.aborted) return stop();
        this.leaving = this.leave()?.finally(stop);
        if (!this.leaving) stop();
      });
  }
}
