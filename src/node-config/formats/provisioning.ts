import { quote } from "shlex";
import { variableOf } from "../../etcd/command-line.ts";
import { defer } from "../deferred.ts";
import { bounded, type ConfigSource, fault, within } from "../faults.ts";
import { runScript } from "../launch/command.ts";
import type { Contents, Starter, UnitFile } from "./contents.ts";
import { type EmbeddedFile, storedFile, writtenFile } from "./embedded.ts";
import { parseUnit } from "./unit-file.ts";
import { at, type Mapping, mappingOf, mappingsOf, textOf, textsOf } from "./yaml.ts";

/** What a config that sets up a whole machine holds, and the files that it writes. */
export interface Provisioned extends Partial<Contents> {
  embedded: EmbeddedFile[];
}

const dynamicData = /\{(?:HOSTNAME|(?:PRIVATE|PUBLIC)_IPV[46])\}/g;

/** An embedded unit or drop-in. If it is broken, that matters only if it concerns etcd. */
export function embeddedUnit(
  place: Pick<UnitFile, "name" | "dropIn">,
  text: string,
  source: ConfigSource,
): UnitFile[] {
  const label = place.dropIn ? `${place.name}.d/${place.dropIn}` : `${place.name}`;
  try {
    return [{ ...place, isGiven: false, ...within(label, () => parseUnit(text, source, label)) }];
  } catch (cause) {
    if (/etcd/i.test(label + text)) throw cause;
    return [];
  }
}

function unitsOf(list: Mapping[], source: ConfigSource): UnitFile[] {
  return bounded(list, "units").flatMap((unit) => {
    const name = textOf(unit.name);
    if (!name?.endsWith(".service")) return [];
    const dropIns = mappingsOf(unit.dropins ?? unit["drop-ins"] ?? unit.drop_ins);
    return [unit, ...bounded(dropIns, "drop-ins")].flatMap((file) => {
      const text = textOf(file.contents ?? file.content);
      const dropIn = file === unit ? null : (textOf(file.name) ?? "");
      return text ? embeddedUnit({ name, dropIn }, text, source) : [];
    });
  });
}

/** A section of etcd's settings, as the drop-in that the platform makes of it. */
function sectionAsDropIn(
  section: unknown,
  name: string,
  dropIn: string,
  source: ConfigSource,
): UnitFile[] {
  const unit: UnitFile = { name, dropIn, isGiven: false, directives: [], faults: [], source };
  for (const [key, value] of Object.entries(mappingOf(section))) {
    if (value === null) continue;
    if (typeof value !== "string" || !/^[a-z0-9_-]+$/.test(key)) {
      const problem = `${JSON.stringify(key)} is not read; write a lower-case key with one value, and lists with commas`;
      unit.faults.push(fault("warning", "config-ignored-setting", source, problem));
      continue;
    }
    const text = source.kind === "cloud-config" ? value : value.replace(dynamicData, defer);
    unit.directives.push({ key: "Environment", words: [`${variableOf(key)}=${text}`] });
  }
  return unit.directives.length + unit.faults.length > 0 ? [unit] : [];
}

function unmasked(units: UnitFile[], listed: Mapping[]): UnitFile[] {
  const masked = listed.filter(({ mask }) => /^(?:true|yes)$/i.test(textOf(mask) ?? ""));
  return units.filter((unit) => !masked.some(({ name }) => name === unit.name));
}

/** Marks the variables that cloud-init fills in before it reads the file. */
export function deferCloudVariables(text: string): string {
  const addresses = /\$(?:private|public)_ipv[46]\b/g;
  const isTemplate = /^## ?template: ?jinja/i.test(text);
  return (isTemplate ? text.replace(/\{\{[^{}\n]*\}\}/g, defer) : text).replace(addresses, defer);
}

/** Reads a cloud-config, of CoreOS or of plain cloud-init. */
export function readCloudConfig(document: Mapping, source: ConfigSource): Provisioned {
  const listed = mappingsOf(at(document, "coreos", "units"));
  const sections = ["etcd", "etcd2"].flatMap((key) =>
    sectionAsDropIn(at(document, "coreos", key), `${key}.service`, "20-cloudinit.conf", source),
  );
  const script = [document.bootcmd, document.runcmd]
    .flat()
    .map((line) => (Array.isArray(line) ? textsOf(line).map(quote).join(" ") : textOf(line)))
    .join("\n");
  const start: Starter["start"] = (launch) => {
    launch.workingDirectory = "/";
    return runScript(launch, script);
  };
  return {
    units: unmasked([...sections, ...unitsOf(listed, source)], listed),
    starters: [{ name: "runcmd", source, layers: [], start }],
    embedded: mappingsOf(document.write_files ?? document["write-files"]).flatMap(writtenFile),
  };
}

/** Reads an Ignition config, or a Butane or Container Linux Config that one is made from. */
export function readIgnitionFamily(document: Mapping, source: ConfigSource): Provisioned {
  const listed = mappingsOf(at(document, "systemd", "units"));
  const isRead = source.kind === "container-linux-config";
  const name = "etcd-member.service";
  const section = sectionAsDropIn(document.etcd, name, "20-clct-etcd-member.conf", source);
  const problem = "only a Container Linux Config has an etcd section; use a drop-in instead";
  return {
    units: unmasked([...(isRead ? section : []), ...unitsOf(listed, source)], listed),
    faults:
      isRead || !document.etcd ? [] : [fault("error", "config-ignored-setting", source, problem)],
    embedded: mappingsOf(at(document, "storage", "files")).flatMap(storedFile),
  };
}
