import { messageOf } from "./log.ts";

const fatalLine =
  /^(?:panic|fatal error): |"level":"(?:fatal|panic)"| C \| |\t(?:fatal|panic)\t|flag provided but not|^invalid value |verify(?:ing)? flags/;

/** Keeps the line that says why etcd gave up: its last fatal one, or else its very last. */
export class LastWords {
  #fatal: string | undefined;
  #last: string | undefined;

  take(line: string): void {
    if (fatalLine.test(line)) this.#fatal = line;
    if (line.trim() !== "") this.#last = line;
  }

  /** A process that was killed had no last word. */
  textAfter(ending: "exit" | "signal"): string | undefined {
    const line = this.#fatal ?? (ending === "exit" ? this.#last : undefined);
    return line && messageOf(line);
  }
}
