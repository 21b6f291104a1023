import { flagOfVariable } from "../command-line.ts";
import { isOpaque, reveal, unsettle } from "./deferred.ts";
import type { EtcdSettings } from "./etcd-file.ts";
import { fault } from "./faults.ts";
import type { Launch, Value } from "./launch.ts";
import { splitOnce } from "./text.ts";

/** Variables that only packaging and wrappers read. */
const notASetting = /^ETCD_(?:OPTS|IMAGE.*|USER|SSL_DIR|VERSION|UNSUPPORTED_ARCH)$/;
/** These take the next word whatever it is. Any other takes it unless it is a flag. */
const needsValue = /^(?:name|discovery|config-file|initial-cluster)$|-(?:dir|urls|token|password)$/;
const isSwitch = /^force-new-cluster$|(?:auto-tls|cert-auth)$|^enable-/;

function fromVariables(launch: Launch, { values, faults }: EtcdSettings): void {
  for (const [name, value] of launch.variables) {
    if (!/^ETCD_\w+$/i.test(name) || notASetting.test(name)) continue;
    if (launch.unexported.has(name)) continue;
    if (name === name.toUpperCase()) {
      values.set(flagOfVariable(name), value);
    } else if (reveal(value.text) !== "") {
      const problem = `etcd ignores ${name}; write it as ${name.toUpperCase()}`;
      faults.push(fault("warning", "config-ignored-setting", value.source, problem));
    }
  }
}

/** The settings that etcd takes from its arguments and variables. */
export function readFlags(launch: Launch): EtcdSettings & { isOpenEnded: boolean } {
  const settings: EtcdSettings = { values: new Map(), faults: [] };
  fromVariables(launch, settings);
  const variables = new Map(settings.values);
  // An empty variable sets nothing, and conflicts with its flag all the same.
  for (const [name, { text }] of variables) if (reveal(text) === "") settings.values.delete(name);
  const words = launch.arguments ?? [];
  let beforeUnknown: Set<Value> | undefined;
  let previous = "the program";
  const lastUnknown = words.findLastIndex(
    (word, index) => isOpaque(word) && !/^-[^=]*$/.test(words[index - 1] ?? ""),
  );
  for (let index = 0; index < words.length; index++) {
    const word = words[index] ?? "";
    if (index === lastUnknown) beforeUnknown = new Set(settings.values.values());
    if (isOpaque(word) || reveal(word) === "--") continue;
    const [head, attached] = splitOnce(word, "=");
    const name = /^--?([a-z0-9][a-z0-9-]*)$/.exec(reveal(head))?.[1];
    if (name === undefined) {
      // The word is not shown, as it may be the rest of a password.
      const problem = `etcd exits because the word after ${previous} is not a flag; check quotes, dashes and letter case`;
      settings.faults.push(fault("error", "config-stray-argument", launch.source, problem));
      continue;
    }
    previous = `--${name}`;
    const isNextAValue = !isSwitch.test(name) && !(words[index + 1] ?? "-").startsWith("-");
    const text =
      attached ?? (needsValue.test(name) || isNextAValue ? (words[++index] ?? "") : "true");
    settings.values.set(name, { text, source: launch.originOf(text) });
    const shadowed = variables.get(name);
    if (shadowed && variables.delete(name) && name !== "config-file") {
      const problem = `${name} is set both by ${reveal(shadowed.text) ? "a" : "an empty"} variable and by a flag. The flag wins up to etcd 3.2; later versions exit. Remove one`;
      settings.faults.push(fault("warning", "config-flag-and-variable", shadowed.source, problem));
    }
  }
  // A variable of unknown content may hold flags, which beat all that came before.
  for (const [name, value] of settings.values) {
    if (beforeUnknown?.has(value))
      settings.values.set(name, { ...value, text: unsettle(value.text) });
  }
  return { ...settings, isOpenEnded: launch.isIncomplete || beforeUnknown !== undefined };
}
