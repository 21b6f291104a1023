import type { MemberHealthView } from "../../api/health-view.ts";
import type { AgentView, TokenView } from "../../api/token-view.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import { shortVersion } from "../../etcd/version.ts";
import { formatBytes } from "../../text/bytes.ts";
import { type Child, h, region } from "../parts/dom.ts";
import { badge, card, filledTable, mono, prose, urlList } from "../parts/widgets.ts";
import { ago } from "../parts/words.ts";
import type { Tone } from "./standing.ts";

type AgentRow = Pick<
  AgentView,
  "name" | "zone" | "etcdVersion" | "agentVersion" | "peerUrls" | "activity" | "detail"
>;
type MemberRow = Omit<MemberHealthView, "dbSize" | "lastSignAt"> & {
  db: string | null;
  doing: string;
};

const stateTones: Record<string, Tone> = { up: "info", unknown: "plain", dead: "bad" };

function drawMembers(members: readonly MemberRow[]): Child {
  const rows = members.map(({ name, id, zone, role, state, doing, db, peerUrls, ...node }) => [
    [h("strong", {}, name || "(not started)"), id && h("div", { class: "muted" }, mono(id))],
    zone,
    role,
    [
      badge(state, stateTones[state] ?? "warn"),
      doing && h("div", {}, h("small", {}, prose(doing))),
    ],
    shortVersion(node.version),
    shortVersion(node.agentVersion),
    db,
    h("span", { class: "last-sign" }),
    urlList(peerUrls),
  ]);
  const columns = ["Name", "Zone", "Role", "State", "etcd", "Agent", "DB", "Last sign", "Peer"];
  return rows.length > 0 && card("Members", filledTable(columns, rows));
}

function drawOthers(agents: readonly AgentRow[]): Child {
  const rows = agents.map(
    ({ name, zone, etcdVersion, agentVersion, peerUrls, activity, detail }) => [
      h("strong", {}, name),
      zone,
      shortVersion(etcdVersion),
      shortVersion(agentVersion),
      urlList(peerUrls),
      [badge(activity), h("p", { class: "muted" }, prose(detail))],
    ],
  );
  const columns = ["Name", "Zone", "etcd", "Agent", "Peer", "Doing"];
  return rows.length > 0 && card("Agents", filledTable(columns, rows));
}

/** The members and standbys of a cluster that has agents, and the agents that are neither. */
export function membersCard(): {
  elements: HTMLElement[];
  update(view: TokenView, isCurrent: boolean): void;
} {
  const [listed, others] = [region(drawMembers), region(drawOthers)];
  return {
    elements: [listed.element, others.element],
    update({ health, roster, agents, endedAt }: TokenView, isCurrent: boolean): void {
      const members = roster || agents.length > 0 ? health.members : [];
      const live = endedAt ? [] : agents.filter(({ isLive }) => isLive);
      const toRow = (member: MemberHealthView): MemberRow => {
        const { dbSize, lastSignAt, ...row } = member;
        const agent = live.findLast((each) => sharesUrl(each, member));
        return {
          ...row,
          state: isCurrent ? row.state : "unknown",
          db: dbSize === null ? null : formatBytes(dbSize),
          doing: agent && agent.activity !== "supervise" ? agent.detail : "",
        };
      };
      listed.update(members.map(toRow));
      // These change every second, and drawing the table again would end a selection in it.
      for (const [index, cell] of listed.element.querySelectorAll(".last-sign").entries()) {
        const time = members[index]?.lastSignAt;
        cell.textContent = time ? ago(time) : "–";
      }
      others.update(
        live
          .filter((agent) => !members.some((member) => sharesUrl(agent, member)))
          .map(({ name, zone, etcdVersion, agentVersion, peerUrls, activity, detail }) => ({
            ...{ name, zone, etcdVersion, agentVersion },
            ...{ peerUrls, activity, detail },
          })),
      );
    },
  };
}
