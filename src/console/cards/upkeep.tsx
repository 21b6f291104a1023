import type { ComponentChildren } from "preact";
import type { MemberHealthView } from "../../api/health-view.ts";
import type { EventView, TokenView } from "../../api/token-view.ts";
import { compactsItself, usualHistory } from "../../cluster/agents/history.ts";
import { formatBytes } from "../../text/bytes.ts";
import { formatPeriod } from "../../text/time.ts";
import { Facts } from "../parts/facts.tsx";
import { Card, Notice } from "../parts/frames.tsx";
import { Clock, Prose, SmallLine } from "../parts/text.tsx";
import { listOf } from "../parts/words.ts";

function shareOfQuota({ dbSize, dbQuota }: MemberHealthView): number {
  return dbSize && dbQuota ? dbSize / dbQuota : 0;
}

function fullestDb(members: readonly MemberHealthView[]): ComponentChildren {
  const [member] = members.toSorted(
    (a, b) => shareOfQuota(b) - shareOfQuota(a) || (b.dbSize ?? 0) - (a.dbSize ?? 0),
  );
  if (!member?.dbSize) return null;
  const { name, dbSize, dbQuota } = member;
  return (
    <>
      {dbQuota ? `${formatBytes(dbSize)} of ${formatBytes(dbQuota)}` : formatBytes(dbSize)}
      {dbQuota ? <meter value={shareOfQuota(member)} aria-label="Share of the quota" /> : null}
      <SmallLine>{`On ${name}`}</SmallLine>
    </>
  );
}

function historyKept({ health, limitsHistory }: TokenView): [kept: string, note: string] {
  const words = health.nodeFlags ?? [];
  const flags = new Map(
    words.map((word, index) => [word.replace(/^--/, ""), words[index + 1] ?? ""]),
  );
  if (compactsItself(flags))
    return [
      "As etcd's flags say",
      `--auto-compaction-retention ${flags.get("auto-compaction-retention") ?? 0}`,
    ];
  const period = flags.get("keep-history") ?? (limitsHistory ? formatPeriod(usualHistory) : "All");
  return [period, "Less if the db would reach its quota"];
}

/** How a cluster under agents is kept from filling up, and when it was last saved. */
export function UpkeepCard({
  view,
  events,
}: {
  view: TokenView;
  events: readonly EventView[];
}): ComponentChildren {
  const { snapshot, members: nodes } = view.health;
  const members = nodes.filter(({ role, state }) => role !== "standby" && state !== "dead");
  if (view.endedAt || !(snapshot || members.some(({ dbSize }) => dbSize))) return null;
  const unkept = members.filter(({ upkeep }) => !upkeep);
  const isKept = unkept.length < members.length;
  const [kept, note] = historyKept(view);
  const step = events.findLast(({ kind }) => kind === "upkeep");
  return (
    <Card title="Upkeep">
      <Facts
        facts={{
          "Fullest db": fullestDb(members),
          "History kept": isKept && (
            <>
              {kept}
              <SmallLine>{note}</SmallLine>
            </>
          ),
          Defragmenting: members.length > 0 && (
            <>
              {isKept ? "By the agents" : "By hand"}
              {unkept.length > 0 && (
                <SmallLine>{`No agent does it on ${listOf(unkept)}`}</SmallLine>
              )}
            </>
          ),
          "Last snapshot": snapshot ? (
            <>
              <Clock time={snapshot.at} />
              <SmallLine>{`At revision ${snapshot.revision}`}</SmallLine>
            </>
          ) : (
            "None known"
          ),
        }}
      />
      {members.map(
        ({ id, name, upkeep }) =>
          upkeep?.obstacle && (
            <Notice key={id} tone="warn">
              <Prose text={`The agent of ${name} says that ${upkeep.obstacle}`} />
            </Notice>
          ),
      )}
      {step && (
        <p class="muted">
          Last step, <Clock time={step.at} />: <Prose text={step.message} />
        </p>
      )}
    </Card>
  );
}
