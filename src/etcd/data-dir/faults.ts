import type { DataDirFault } from "./report.ts";

/** An error that says why a data dir cannot be judged. */
export class Fault extends Error {
  readonly code: DataDirFault["code"];

  constructor(code: DataDirFault["code"], message: string) {
    super(message);
    this.code = code;
  }
}

/** The code of an error from the operating system, such as `ENOENT`. */
export function systemCodeOf(error: unknown): string | undefined {
  return error instanceof Error && "errno" in error && "code" in error
    ? String(error.code)
    : undefined;
}

/** Any error as a fault, with its place in front. What a decoder throws means damage. */
export function faultAt(place: string, error: unknown): Fault {
  const cause = error instanceof Error ? error.message : String(error);
  const otherCode = systemCodeOf(error) ? "unreadable" : "damaged";
  const message = cause.includes(place) ? cause : `${place}: ${cause}`;
  return new Fault(error instanceof Fault ? error.code : otherCode, message);
}
