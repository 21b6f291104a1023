/** Turns signals into a stop, which with `--leave-on-stop` may follow a departure. */
export class Stopper extends AbortController {
  /** Starts the departure, if the node is to leave now. */
  leave: () => Promise<void> | undefined = () => undefined;
  leaving: Promise<void> | undefined;

  listen(): void {
    for (const name of ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"] as const)
      process.on(name, () => {
        const stop = (): void => this.abort(name);
        // SIGHUP asks for a restart, and a second signal for haste.
        if (name !== "SIGTERM" || this.leaving || this.signal.aborted) return stop();
        this.leaving = this.leave()?.finally(stop);
        if (!this.leaving) stop();
      });
  }
}
