import { basename, resolve } from "node:path";
import { reveal } from "./deferred.ts";
import type { ConfigSource } from "./faults.ts";
import type { HeldFile } from "./held-file.ts";
import { limits } from "./limits.ts";
import type { ConfigFault } from "./node-config.ts";

/** A variable's or setting's text, which may hold deferred variables, and where it is written. */
export interface Value {
  text: string;
  source: ConfigSource;
}

/** A folder of a container. The host's path is null where the files do not tell, as for a volume. */
export interface Mount {
  target: string;
  host: string | null;
}

/** What etcd's process is started with, filled in by each layer from the unit inwards. */
export class Launch {
  variables = new Map<string, Value>();
  /** The variables that a script keeps to itself. */
  unexported = new Set<string>();
  /** etcd's arguments; null until a command is found to run it. */
  arguments: string[] | null = null;
  workingDirectory: string | null = null;
  /** Null outside a container. */
  mounts: Mount[] | null = null;
  /** Something that was not given may add settings. */
  isIncomplete = false;
  unit: string | null = null;
  /** Where the command is written. */
  source: ConfigSource;
  readonly faults: ConfigFault[] = [];
  readonly files: readonly HeldFile[];
  readonly usedFiles = new Set<HeldFile>();
  readonly #origins = new Map<string, ConfigSource>();
  readonly #budget: { characters: number };

  constructor(source: ConfigSource, files: readonly HeldFile[], budget: { characters: number }) {
    this.source = source;
    this.files = files;
    this.#budget = budget;
  }

  /** A variable's text, for use in a command or another variable. */
  expand(name: string): string | undefined {
    const value = this.variables.get(name);
    if (!value) return undefined;
    this.#spend(value.text.length);
    for (const word of reveal(value.text).split(/[\s=]/)) this.#origins.set(word, value.source);
    return value.text;
  }

  /** Where an argument is written: in the command, or in a variable that it came from. */
  originOf(argument: string): ConfigSource {
    const text = reveal(argument);
    return this.#origins.get(text) ?? this.#origins.get(basename(text)) ?? this.source;
  }

  /** The file at a path. A given one may be a copy from elsewhere, so its name is enough. */
  findFile(path: string): HeldFile | undefined {
    return (
      this.files.findLast((file) => resolve(file.path) === path) ??
      this.files.findLast((file) => file.isGiven && basename(file.path) === basename(path))
    );
  }

  /** A file's text. */
  open(file: HeldFile): string {
    const text = file.read();
    this.#spend(text.length);
    this.usedFiles.add(file);
    return text;
  }

  #spend(characters: number): void {
    this.#budget.characters += characters;
    if (this.#budget.characters > limits.expandedCharacters) {
      throw new Error(
        "its variables or scripts expand to too much text; does one refer to itself?",
      );
    }
  }
}
