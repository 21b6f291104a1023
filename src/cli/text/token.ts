import { endOfLife } from "../../api/end-of-life.ts";
import { labelOfEvent } from "../../api/event-label.ts";
import { type Admission, etcdVersionFlag, installLine } from "../../api/install-line.ts";
import { matchInWords } from "../../api/match-view.ts";
import type {
  AncestorView,
  EventView,
  MemberView,
  Setup,
  Snippets,
  TokenPage,
  TokenView,
} from "../../api/token-view.ts";
import { behindMeans, listVersions, newestVersions } from "../../api/versions.ts";
import { shortVersion } from "../../etcd/version.ts";
import { labelPairs } from "../../fleet/tags.ts";
import { headedTable, table } from "../../text/layout.ts";
import { quote } from "../../text/shell.ts";
import { ago, timeOf } from "./health.ts";

function memberRows(members: readonly MemberView[], note: string): string[][] {
  return members.map(({ name, id, peerUrls, source }) => [
    name,
    id ?? "-",
    peerUrls.join(","),
    source,
    note,
  ]);
}

/** "2 of 3": the voters that are up; without agents, those that are listed; while it forms, those registered. */
function countOf(view: TokenView, unitOfVoters = ""): string {
  const { health, members, size, targetSize, completedAt } = view;
  return health.members.some(({ state }) => state !== "unknown")
    ? `${health.votersUp} of ${health.voters}${unitOfVoters}`
    : `${health.voters || members.length} of ${completedAt ? targetSize : size}`;
}

function healthOf({ state, health, isStuck }: TokenView): string {
  if (state !== "complete") return isStuck ? "stuck" : "-";
  const codes = [...new Set(health.problems.map(({ code }) => code))].join(", ");
  return `${health.isStarting ? "starting" : health.status}${codes && `: ${codes}`}${isStuck ? ", stuck" : ""}`;
}

function earlierLifeRow(ancestor: AncestorView): string[] {
  const { token, life, endedAt, clusterId } = ancestor;
  return [
    "Before",
    `${token}, life ${life}, ${clusterId ? `cluster ${clusterId}, ` : ""}until its ${endOfLife(ancestor)} at ${endedAt}`,
  ];
}

/** A token for a person. */
export function tokenLines(view: TokenView): string[] {
  const target = view.targetSize === view.size ? "" : `, target size ${view.targetSize}`;
  const members = [...memberRows(view.members, ""), ...memberRows(view.overflow, "overflow")];
  const roster = (view.roster?.members ?? []).map(({ name, id, peerUrls, isLearner }) => [
    name || "-",
    view.health.members.find((member) => member.id === id)?.zone,
    id,
    peerUrls.join(","),
    isLearner ? "learner" : "",
  ]);
  const agents = view.agents.map((agent) => [
    agent.name,
    agent.zone,
    shortVersion(agent.agentVersion),
    shortVersion(agent.etcdVersion),
    agent.isLive ? (agent.crash ? "crash-loop" : agent.activity) : "silent",
    ago(agent.seenAt, timeOf(view.health)),
    agent.crash ?? agent.detail,
  ]);
  const tables = [
    headedTable(["NAME", "ID", "PEER URLS", "FROM", ""], members),
    headedTable(["MEMBER NOW", "ZONE", "ID", "PEER URLS", ""], roster),
    headedTable(["AGENT", "ZONE", "VERSION", "ETCD", "DOING", "LAST HEARD", ""], agents),
  ];
  return [
    ...table([
      ...(view.name ? [["Name", view.name]] : []),
      ...(view.owner ? [["Owner", view.owner]] : []),
      ...(view.isMonitored === false
        ? [["Owner", "none, so not monitored: `muster token edit --owner` claims it"]]
        : []),
      ...labelPairs(view.labels).map((pair) => ["Label", pair]),
      ["URL", view.url],
      ...(view.readUrl ? [["Read URL", view.readUrl]] : []),
      ["State", `${view.state}, ${countOf(view, " voters up")}${target}, life ${view.life}`],
      ["Cluster", view.clusterId ?? "not known yet"],
      ...(view.state === "complete" ? [["Health", healthOf(view)]] : []),
      // It also probes the members, and so advises no recovery where only their agents are gone.
      ...(view.state === "complete" && view.health.problems.length > 0
        ? [["Next", `muster status ${quote(view.url)}`]]
        : []),
      view.endedAt
        ? ["Ended", view.endedAt]
        : ["Expires", view.expiresAt ?? (view.pinned ? "never: pinned" : "never")],
      ...(view.drain
        ? [["Drained", `${view.drain.name}, until it is back or ${view.drain.until}`]]
        : []),
      ...view.left.map(({ name, until }) => ["Left", until ? `${name}, until ${until}` : name]),
      ...view.lineage.map(earlierLifeRow),
    ]),
    ...tables.flatMap((lines) => (lines.length > 0 ? ["", ...lines] : [])),
  ];
}

/** A list of tokens for a person, and a note on the mark of those that are behind, if any is. */
export function listLines(views: TokenPage["tokens"]): { lines: string[]; note?: string } {
  if (views.length === 0) return { lines: ["No tokens."] };
  const newest = newestVersions(views);
  const versions = views.map(({ health }) => listVersions(health, newest));
  const rows = views.map((view, index) => [
    view.url,
    view.state,
    countOf(view),
    ago(view.changedAt, timeOf(view.health)),
    healthOf(view),
    ...(versions[index] ?? []).map((cell) => cell && cell.text + (cell.isBehind ? "*" : "")),
    view.name,
    view.owner,
    labelPairs(view.labels).join(","),
    view.match && matchInWords(view.match),
  ]);
  const heading = ["URL", "STATE", "MEMBERS", "SINCE", "HEALTH", "ETCD", "AGENT"];
  return {
    lines: headedTable([...heading, "NAME", "OWNER", "LABELS", "MATCHED"], rows),
    ...(versions.flat().some((cell) => cell?.isBehind) && { note: `* ${behindMeans}` }),
  };
}

/** A timeline for a person. */
export function timelineLines(events: readonly EventView[]): string[] {
  const rows = events.map((event) => [
    event.at,
    labelOfEvent(event),
    event.node ?? "-",
    event.source ?? "-",
    event.count > 1 ? `${event.message} (${event.count} times)` : event.message,
  ]);
  return table([["WHEN", "WHAT", "NODE", "FROM", ""], ...rows]);
}

function snippetLines(title: string, { flags, env, yaml }: Snippets): string[] {
  const block = (label: string, text: string): string[] => [
    `# ${title}, ${label}`,
    ...text.split("\n"),
  ];
  return ["", ...block("flags", flags), ...block("variables", env), ...block("config file", yaml)];
}

/** How to start a node under the agent, ready to paste. */
export function installLines(
  url: string,
  { secret, flags, etcdRelease, note }: Admission,
): string[] {
  const advice = typeof secret === "object" ? " Set MUSTER_SECRET there first." : "";
  return [
    "",
    `Run this as root on each node.${advice} On a host without etcd, add ${etcdVersionFlag(etcdRelease)} after the URL.`,
    "",
    `  ${installLine(url, secret, flags)}`,
    "",
    note,
  ];
}

/** What to give etcd, ready to paste. */
export function setupLines({ v2, v3 }: Setup): string[] {
  return [...snippetLines("etcd up to 3.6", v2), ...(v3 ? snippetLines("etcd from 3.6", v3) : [])];
}
