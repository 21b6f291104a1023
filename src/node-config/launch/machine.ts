import type { KnownValues } from "../deferred.ts";

/** The machine that files are installed on. */
export interface Machine {
  hostname: string;
  machineId?: string | undefined;
  /** The unit's full name, with its instance: `etcd@a.service`. */
  unit?: string | undefined;
}

const shortName = (hostname: string): string => hostname.replace(/\..*/, "");

/** The values of systemd's specifiers, as far as a unit's name and its machine tell them. */
export function knownSpecifiers(unit: string | null, machine: Machine | null): KnownValues {
  const stem = unit?.replace(/\.service$/, "");
  const [prefix, instance] = stem?.split("@") ?? [];
  const isTemplate = instance === "";
  return {
    "%p": prefix,
    "%n": isTemplate ? undefined : (unit ?? undefined),
    "%N": isTemplate ? undefined : stem,
    // A given file may be a renamed copy of a template.
    "%i": isTemplate ? undefined : (instance ?? (machine ? "" : undefined)),
    "%H": machine?.hostname,
    "%l": machine ? shortName(machine.hostname) : undefined,
    "%m": machine?.machineId,
  };
}

/** The ways in which a script asks for the machine's name, with their answers. */
export function knownSubstitutions({ hostname }: Machine): KnownValues {
  return { "$(hostname)": hostname, "$(hostname -s)": shortName(hostname) };
}
