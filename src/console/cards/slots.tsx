import type { ComponentChildren, JSX } from "preact";
import type { MemberView, TokenView } from "../../api/token-view.ts";
import { Card } from "../parts/frames.tsx";
import { Badge, Mono, UrlList } from "../parts/text.tsx";

const mostEmptySlots = 6;

/** A button that asks whether to remove an entry. */
export function RemoveButton({ name, onClick }: { name: string; onClick(): void }): JSX.Element {
  return (
    <button type="button" class="small" aria-label={`Remove entry of ${name}`} onClick={onClick}>
      Remove entry
    </button>
  );
}

function presenceOf({ isWaiting }: MemberView, state: TokenView["state"]): ComponentChildren {
  if (isWaiting === false) return <Badge text="stopped waiting" tone="warn" />;
  if (isWaiting) return <Badge text="waiting" tone="info" />;
  if (isWaiting === undefined) return null;
  return state === "forming" ? (
    <Badge text="not seen waiting" />
  ) : (
    <Badge text="may have stopped" tone="warn" />
  );
}

interface SlotProps {
  member: MemberView;
  note: ComponentChildren;
  remove: ((entryKey: string) => void) | false;
}

function FilledSlot({
  member: { name, id, peerUrls, source, key },
  note,
  remove,
}: SlotProps): JSX.Element {
  return (
    <li class="slot">
      <div class="row tight">
        <h3>{name}</h3>
        {note}
      </div>
      <dl>
        <dt>Id</dt>
        <dd>
          <Mono text={id} />
        </dd>
        <dt>Peer</dt>
        <dd>
          <UrlList urls={peerUrls} />
        </dd>
        <dt>From</dt>
        <dd>
          <Mono text={source} />
        </dd>
      </dl>
      {remove && key !== undefined && (
        <div>
          <RemoveButton name={name} onClick={() => remove(key)} />
        </div>
      )}
    </li>
  );
}

function FreeSlots({ free }: { free: number }): ComponentChildren {
  return Array.from({ length: Math.min(free, mostEmptySlots) }, (_, index) => (
    <li class="slot free">
      {index === mostEmptySlots - 1 && free > mostEmptySlots
        ? `and ${free - index} more`
        : "Waiting for a node"}
    </li>
  ));
}

/** The slots, filled and not. An entry can be removed while no cluster rests on it. */
export function SlotsCard({
  view,
  remove,
}: {
  view: TokenView;
  remove(entryKey: string): void;
}): JSX.Element {
  const { state, size, members, overflow, roster } = view;
  const free = state === "unused" || state === "forming" ? size - members.length : 0;
  return (
    <Card title={roster ? "Registered at bootstrap" : "Registered nodes"}>
      {members.length + overflow.length + free > 0 ? (
        <ul class="slots">
          {members.map((member) => (
            <FilledSlot
              key={member.key}
              member={member}
              note={presenceOf(member, state)}
              remove={state === "forming" && remove}
            />
          ))}
          {overflow.map((member) => (
            <FilledSlot
              key={member.key}
              member={member}
              note={<Badge text="too late" tone="warn" />}
              remove={state === "complete" && remove}
            />
          ))}
          <FreeSlots free={free} />
        </ul>
      ) : (
        <p class="empty">Nobody is registered.</p>
      )}
    </Card>
  );
}
