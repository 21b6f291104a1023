import type { ComponentChildren, JSX } from "preact";
import { endOfLife } from "../../api/end-of-life.ts";
import { labelOfEvent } from "../../api/event-label.ts";
import type { EventView, TokenView } from "../../api/token-view.ts";
import { Card } from "../parts/frames.tsx";
import { Table } from "../parts/table.tsx";
import { Badge, Clock, Mono, Prose, type Tone } from "../parts/text.tsx";
import { pageOf } from "../routes.ts";

const tones: Partial<Record<EventView["kind"], Tone>> = {
  registered: "info",
  completed: "info",
  refused: "bad",
  warning: "warn",
  overflow: "warn",
  absent: "warn",
  recovery: "warn",
  recovered: "info",
};

function TimelineItem({ event }: { event: EventView }): JSX.Element {
  const { at, kind, node, source, message, count, outage } = event;
  return (
    <li data-outage={outage}>
      <div class="row tight">
        <Badge
          text={labelOfEvent(event)}
          tone={outage ? (outage === "began" ? "bad" : "info") : tones[kind]}
        />
        {node && <strong>{node}</strong>}
        <small>
          <Clock time={at} />
          {source && ` · ${source}`}
          {count > 1 && ` · ${count} times`}
        </small>
      </div>
      {/* An edit's message is all users' text, such as a label that holds a time. */}
      <p>{kind === "edited" ? message : <Prose text={message} />}</p>
    </li>
  );
}

/** What happened, newest first. */
export function TimelineCard({ events }: { events: readonly EventView[] }): JSX.Element {
  return (
    <Card title="Timeline">
      <ol class="timeline">
        {events.toReversed().map((event) => (
          <TimelineItem
            key={[event.at, event.kind, event.node, event.message].join()}
            event={event}
          />
        ))}
      </ol>
    </Card>
  );
}

/** Earlier lives and predecessors. */
export function LineageCard({ view }: { view: TokenView }): ComponentChildren {
  const rows = view.lineage.map((ancestor) => ({
    key: `${ancestor.token} ${ancestor.life}`,
    cells: {
      Before:
        ancestor.token === view.token ? (
          `This token, life ${ancestor.life}`
        ) : (
          <a href={pageOf(ancestor.token)}>
            <Mono text={ancestor.token} />
          </a>
        ),
      Cluster: ancestor.completedAt ? <Mono text={ancestor.clusterId} /> : "Never formed",
      Members: ancestor.members.map(({ name }) => name).join(", ") || "–",
      Ended: (
        <>
          {`By ${endOfLife(ancestor)}, `}
          <Clock time={ancestor.endedAt} />
        </>
      ),
    },
  }));
  return (
    rows.length > 0 && (
      <Card title="Lineage">
        <Table rows={rows} />
      </Card>
    )
  );
}
