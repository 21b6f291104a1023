import type { JSX } from "preact";
import type { MemberHealthView } from "../../api/health-view.ts";
import type { AgentView, TokenView } from "../../api/token-view.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import { shortVersion } from "../../etcd/version.ts";
import { formatBytes } from "../../text/bytes.ts";
import { Card } from "../parts/frames.tsx";
import { type Row, Table } from "../parts/table.tsx";
import { Badge, Mono, Prose, SmallLine, type Tone, Unbroken, UrlList } from "../parts/text.tsx";
import { ago } from "../parts/words.ts";

const stateTones: Record<string, Tone> = {
  up: "info",
  starting: "plain",
  unknown: "plain",
  dead: "bad",
};

function memberRow(
  member: MemberHealthView,
  agent: AgentView | undefined,
  { isCurrent, judgedAt }: { isCurrent: boolean; judgedAt: string | undefined },
): Row {
  const { name, id, dbSize, lastSignAt, peerUrls } = member;
  const state = isCurrent ? member.state : "unknown";
  const doing = agent?.activity !== "supervise" && agent?.detail;
  return {
    key: peerUrls.join(),
    cells: {
      Name: (
        <>
          <strong>
            <Unbroken text={name || "(not started)"} />
          </strong>
          {id && (
            <div class="muted">
              <Mono text={id} />
            </div>
          )}
        </>
      ),
      Zone: member.zone,
      Role: member.role,
      State: (
        <>
          <Badge text={state} tone={stateTones[state] ?? "warn"} />
          {doing && (
            <SmallLine>
              <Prose text={doing} />
            </SmallLine>
          )}
        </>
      ),
      etcd: shortVersion(member.version),
      Agent: shortVersion(member.agentVersion),
      DB: dbSize !== null && formatBytes(dbSize),
      "Last sign": lastSignAt ? ago(lastSignAt, isCurrent ? judgedAt : undefined) : "–",
      Peer: <UrlList urls={peerUrls} />,
    },
  };
}

function agentRow(agent: AgentView): Row {
  return {
    key: agent.peerUrls.join(),
    cells: {
      Name: (
        <strong>
          <Unbroken text={agent.name} />
        </strong>
      ),
      Zone: agent.zone,
      etcd: shortVersion(agent.etcdVersion),
      Agent: shortVersion(agent.agentVersion),
      Peer: <UrlList urls={agent.peerUrls} />,
      Doing: (
        <>
          <Badge text={agent.activity} />
          <p class="muted">
            <Prose text={agent.detail} />
          </p>
        </>
      ),
    },
  };
}

/** The members and standbys of a cluster that has agents, and the agents that are neither. */
export function MembersCards({
  view,
  isCurrent,
}: {
  view: TokenView;
  isCurrent: boolean;
}): JSX.Element {
  const { health, roster, agents, endedAt } = view;
  const { judgedAt } = health;
  const members = roster || agents.length > 0 ? health.members : [];
  const live = endedAt ? [] : agents.filter(({ isLive }) => isLive);
  const others = live.filter((agent) => !members.some((member) => sharesUrl(agent, member)));
  const agentOf = (member: MemberHealthView): AgentView | undefined =>
    live.findLast((agent) => sharesUrl(agent, member));
  return (
    <>
      {members.length > 0 && (
        <Card title="Members">
          <Table
            rows={members.map((member) =>
              memberRow(member, agentOf(member), { isCurrent, judgedAt }),
            )}
          />
        </Card>
      )}
      {others.length > 0 && (
        <Card title="Agents">
          <Table rows={others.map(agentRow)} />
        </Card>
      )}
    </>
  );
}
