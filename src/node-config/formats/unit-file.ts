import { defer } from "../deferred.ts";
import { type ConfigSource, fault } from "../faults.ts";
import { splitOnce, splitWords } from "../text.ts";
import type { Directive, UnitFile } from "./contents.ts";

const keys = ["Environment", "EnvironmentFile", "ExecStartPre", "ExecStart", "WorkingDirectory"];
// The roots of the system manager's directories, which are the same on every machine.
const fixedSpecifiers: Record<string, string> = {
  "%%": "%",
  "%S": "/var/lib",
  "%E": "/etc",
  "%t": "/run",
};

/** Joins continued lines and drops comments, which may stand between them. */
function* logicalLines(text: string): Generator<{ line: number; content: string }> {
  let parts: string[] = [];
  let line = 0;
  for (const [index, raw] of [...text.split("\n"), ""].entries()) {
    const content = raw.trim();
    if (/^[#;]/.test(content)) continue;
    if (parts.length === 0) line = index + 1;
    const continues = content.endsWith("\\");
    parts.push(continues ? content.slice(0, -1) : content);
    if (continues) continue;
    yield { line, content: parts.join(" ") };
    parts = [];
  }
}

function wordsOf(key: string, value: string, line: number): string[] {
  const text = value.replace(
    /%[%A-Za-z]/g,
    (written) => fixedSpecifiers[written] ?? defer(written),
  );
  if (key === "EnvironmentFile" || key === "WorkingDirectory") return text === "" ? [] : [text];
  // Only a container that is made here matters, so no other command may spoil the unit.
  if (key === "ExecStartPre" && text !== "" && !/\b(?:run|create)\b/.test(text)) return ["true"];
  return splitWords(text, `line ${line}: ${key}=`);
}

/** The directives that decide how a service starts. Throws with the line. */
export function parseUnit(
  text: string,
  source: ConfigSource,
  embeddedAs?: string,
): Pick<UnitFile, "directives" | "faults" | "source"> {
  const directives: Directive[] = [];
  const faults: UnitFile["faults"] = [];
  let section = "";
  for (const { line, content } of logicalLines(text)) {
    const ignore = (problem: string): void => {
      const place = `${embeddedAs ? `in ${embeddedAs}: ` : ""}line ${line}`;
      faults.push(fault("warning", "config-ignored-setting", source, `${place}: ${problem}`));
    };
    const [name, value = ""] = splitOnce(content, "=");
    const key = keys.find((known) => known.toLowerCase() === name.trim().toLowerCase());
    if (content.startsWith("[")) section = content;
    else if (/^(?:-|ETCD_)/.test(content)) {
      ignore("systemd ignores this line; is a \\ missing above it, or Environment= in front?");
    } else if (key && (key !== name.trim() || section !== "[Service]")) {
      ignore(`systemd reads this only as ${key}= under [Service], in that letter case`);
    } else if (key) {
      const words = wordsOf(key, value.trim(), line);
      if (key === "Environment" && words.some((word) => !word.includes("="))) {
        ignore("systemd ignores words that are not NAME=value; quote a value that has blanks");
      }
      directives.push({ key, words });
    }
  }
  return { directives, faults, source };
}

/** The unit and drop-in that a path names, such as `etcd.service.d/20-cluster.conf`. */
export function unitAt(path: string): Pick<UnitFile, "name" | "dropIn"> | undefined {
  const [file = "", folder = ""] = path.split("/").reverse();
  if (file.endsWith(".service")) return { name: file, dropIn: null };
  const isDropIn = folder.endsWith(".service.d") && file.endsWith(".conf");
  return isDropIn ? { name: folder.slice(0, -".d".length), dropIn: file } : undefined;
}

/** Compares file names as systemd orders drop-ins: by character code, whatever the locale. */
export function inDropInOrder(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
