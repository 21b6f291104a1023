import { fstatSync, writeFile } from "node:fs";
import { Writable } from "node:stream";

type StandardStream = NodeJS.WriteStream & {
  fd: number;
  _handle?: { setBlocking(isBlocking: boolean): void };
};

const backlogBytes = 4 * 1024 * 1024;

/** One of the agent's outputs. Whatever its reader does, a write neither blocks nor fails. */
class Output extends Writable {
  readonly #stream: StandardStream;
  readonly #isPipe: boolean;

  constructor(stream: StandardStream) {
    super();
    this.#stream = stream;
    const stats = fstatSync(stream.fd);
    this.#isPipe = stats.isFIFO() || stats.isSocket();
  }

  /** Whether a pipe or socket has yet to take what was written. */
  get isBehind(): boolean {
    return this.#stream.writableLength > 0;
  }

  /** Drops the text before a stalled reader can fill the memory. */
  offer(text: string | Buffer): void {
    if (this.writableLength < backlogBytes) this.write(text);
  }

  /** Starting a child on a pipe makes the pipe blocking, for the parent too. Node has no public call to undo that. */
  unblock(): void {
    if (this.#isPipe) this.#stream._handle?.setBlocking(false);
  }

  override _write(chunk: Buffer, _: BufferEncoding, done: () => void): void {
    // A pipe is shared with whatever else was started on it.
    this.unblock();
    if (this.#isPipe) this.#stream.write(chunk, () => done());
    // Node's own stream would wait for a file or a terminal in the main thread.
    else writeFile(this.#stream.fd, chunk, () => done());
  }
}

/** Where the agent logs. */
export const stdout: Output = new Output(process.stdout);

/** Where etcd logs. */
export const stderr: Output = new Output(process.stderr);
