import type { HealthView } from "../../api/health-view.ts";
import { messageWithNote } from "../../cluster/health/problems.ts";
import { shortVersion } from "../../etcd/version.ts";
import { formatBytes } from "../../text/bytes.ts";
import { headedTable, paragraph } from "../../text/layout.ts";
import { withUrl } from "../../text/shell.ts";
import { toMinute } from "../../text/time.ts";

const units = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

/** How long ago a time was, such as `5m ago`. */
export function ago(at: string, now: number): string {
  const seconds = Math.max(0, Math.round((now - Date.parse(at)) / 1000));
  const [unit, length] = units.find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.floor(seconds / length)}${unit} ago`;
}

/** The time from which to count ages. The clock here may disagree with the service's. */
export function timeOf({ judgedAt }: HealthView): number {
  return judgedAt ? Date.parse(judgedAt) : Date.now();
}

/** A cluster's members, for a person. */
export function memberLines({ members }: HealthView, now: number): string[] {
  const rows = members.map((member) => [
    member.name || "-",
    member.zone,
    member.role,
    member.state,
    shortVersion(member.version),
    shortVersion(member.agentVersion),
    member.dbSize === null ? null : formatBytes(member.dbSize),
    member.lastSignAt && ago(member.lastSignAt, now),
    (member.clientUrls.length > 0 ? member.clientUrls : member.peerUrls).join(","),
  ]);
  const heading = ["NAME", "ZONE", "ROLE", "STATE", "ETCD", "AGENT", "DB", "LAST SIGN", "URL"];
  return rows.length > 0 ? ["", ...headedTable(heading, rows)] : [];
}

/** Its last snapshot. That there is none matters once it is down. */
export function snapshotLines({ snapshot, status }: HealthView, now: number): string[] {
  if (!snapshot) return status === "down" ? ["", "Last snapshot: none is known."] : [];
  const { at, revision } = snapshot;
  return [
    "",
    `Last snapshot: ${ago(at, now)}, at revision ${revision}, taken ${toMinute(Date.parse(at))}.`,
  ];
}

/** Its problems and then its notices, each with the command to run next. */
export function problemLines({ problems, notices }: HealthView, url: string | undefined): string[] {
  return [...problems, ...notices].flatMap(({ code, next, ...words }) => [
    "",
    ...paragraph(`${code}: `, messageWithNote(words)),
    `  $ ${url === undefined ? next : withUrl(next, url)}`,
  ]);
}
