import { decidedFlags } from "../../etcd/command-line.ts";
import { type ConfigSource, fault } from "../faults.ts";
import type { ConfigFault } from "../node-config.ts";

/** Whether `slips` letters added, dropped, changed or swapped turn one text into the other. */
function isWithin(a: string, b: string, slips: number): boolean {
  if (a === b) return true;
  if (slips === 0 || Math.abs(a.length - b.length) > slips) return false;
  let same = 0;
  while (a[same] === b[same]) same++;
  const rest = (x: number, y: number): boolean =>
    isWithin(a.slice(same + x), b.slice(same + y), slips - 1);
  const isSwap = a[same] === b[same + 1] && a[same + 1] === b[same];
  return rest(1, 1) || rest(1, 0) || rest(0, 1) || (isSwap && rest(2, 2));
}

/** Whether two texts differ by exactly one slip of the hand. */
export function isOneSlip(a: string, b: string): boolean {
  return a !== b && isWithin(a, b, 1);
}

/** Whether the words are those of a real name in another order, or with `initial` too many, or one too few. */
function hasWordsOf(written: string, real: string): boolean {
  const [words, realWords] = [written.split("-"), real.split("-")];
  const extra = words.filter((word) => !realWords.includes(word));
  const lacking = realWords.filter((word) => !words.includes(word));
  if (lacking.length === 0)
    return words.length > 1 && extra.every((word) => word === "initial") && realWords.length > 1;
  // A newer etcd may drop `experimental` from a name.
  return (
    extra.length === 0 && words.length > 2 && lacking.length === 1 && lacking[0] !== "experimental"
  );
}

/** The real name that a name in lower case with dashes was meant to be, if one is close. */
export function nearestName(written: string, realNames: Iterable<string>): string | undefined {
  if (written.length < 3 || written.length > 100) return undefined;
  const names = [...realNames].filter((name) => name.length > 3);
  const allowed = written.length < 10 ? [0, 1] : [0, 1, 2];
  for (const slips of allowed) {
    const found = names.find((name) => isWithin(written, name, slips));
    if (found) return found;
  }
  return names.find((name) => hasWordsOf(written, name));
}

/** How bad it is that etcd does not get a setting. Without some it becomes another node, or is out of reach. */
export function severityOfLost(name: string): ConfigFault["severity"] {
  return decidedFlags.includes(name) || /^listen-(?:peer|client)-urls$/.test(name)
    ? "error"
    : "warning";
}

/** The fault for a misspelt variable or key, which etcd passes over. */
export function misspeltFault(meant: string, source: ConfigSource, problem: string): ConfigFault {
  const isBootstrap = /^(?:initial-(?:cluster|advertise)|discovery)/.test(meant);
  const code = isBootstrap ? "initial-cluster-misspelt" : "config-misspelt-setting";
  return fault(severityOfLost(meant), code, source, problem);
}
