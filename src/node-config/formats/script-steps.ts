import { startsDeferred } from "../deferred.ts";
import { type ShellCommand, shellCommands } from "./shell.ts";

/** A command of a script, with what decides whether it runs. */
export interface ScriptStep extends ShellCommand {
  /** It runs only under a condition that was not evaluated. */
  isConditional: boolean;
  /** It runs once for each item of a list. */
  isRepeated: boolean;
  /** It is in no block and no function. */
  isTopLevel: boolean;
}

const opens = /^(?:if|case|for|select|while|until|\{)$/;
const closes = /^(?:fi|esac|done|\})$/;
const leads = /^(?:if|while|until|then|elif|else|do|\{|!|\$)$/;
const isTest = (program: string | undefined): boolean => /^(?:\[\[?|test)$/.test(program ?? "");

/** The commands of a script without its keywords. No condition is evaluated, but for `[ "$NAME" ] ||`. */
export function* scriptSteps(
  script: string,
  lookup: (name: string) => string | undefined,
): Generator<ScriptStep> {
  const blocks: string[] = [];
  const depths = { conditions: 0, lists: 0 };
  const count = (block: string | undefined, step: number): void => {
    if (block && block !== "{") depths.conditions += step;
    if (block === "for" || block === "select") depths.lists += step;
  };
  let previous: ShellCommand | undefined;
  for (const command of shellCommands(script, lookup)) {
    const guard =
      previous && isTest(previous.words[0]) && /&&|\|\|/.test(previous.end) ? previous : undefined;
    previous = command;
    const all = command.words.slice(command.words[0] === "function" ? 2 : 0);
    const found = all.findIndex((word) => !leads.test(word));
    const start = found < 0 ? all.length : found;
    for (const word of all.slice(0, start + 1)) {
      if (opens.test(word)) {
        blocks.push(word);
        count(word, 1);
      } else if (closes.test(word)) count(blocks.pop(), -1);
    }
    const words = all.slice(start);
    // A function's name, or a pattern of `case`.
    const isLabel =
      command.end === "(" ||
      (blocks.at(-1) === "case" && /[|)]$/.test(command.end) && words.length === 1);
    const setsDefault = guard?.end === "||" && guard.words.length === 3;
    const tested = guard?.words[1] ?? "";
    if (isLabel || (setsDefault && tested !== "" && !startsDeferred(tested))) continue;
    yield {
      ...command,
      words,
      isConditional: depths.conditions > 0 || (guard !== undefined && !setsDefault),
      isRepeated: depths.lists > 0,
      isTopLevel: blocks.length === 0 && guard === undefined,
    };
  }
}
