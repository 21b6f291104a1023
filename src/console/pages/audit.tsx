import type { JSX } from "preact";
import type { AuditEventView, AuditPage } from "../../api/audit-view.ts";
import { OutOfDate } from "../parts/frames.tsx";
import { type Row, Table } from "../parts/table.tsx";
import { Badge, Clock, Mono, SmallLine } from "../parts/text.tsx";
import { TokenField } from "../parts/token-field.tsx";
import { auditReferenceOf } from "../pasted.ts";
import { type AuditPlace, auditPageOf, auditPlaceAt } from "../routes.ts";
import { call, queryOf } from "../service/call.ts";
import { learnHolder } from "../service/fleet.ts";
import { fleetKey, fleetTeam } from "../service/keys.ts";
import { type Forget, KeyedPage } from "./keyed.tsx";
import { useSearch } from "./search.ts";
import { OwnerField, Results } from "./search-parts.tsx";

const pageSize = "25";
const otherActors = new Map([
  ["token", "the token's key"],
  ["anonymous", "no key"],
  ["service", "the service"],
]);

function Subject({ event: { name, token, owner } }: { event: AuditEventView }): JSX.Element {
  return (
    <>
      {name && (
        <div>
          <a
            class="name"
            href={auditPageOf({ token: fleetTeam() ? name : `${owner ?? "admin"}/${name}` })}
          >
            {name}
          </a>
        </div>
      )}
      {token ? (
        <a href={auditPageOf({ token })}>
          <Mono text={token} />
        </a>
      ) : (
        "–"
      )}
      {/* A team sees no records but its own. */}
      {owner && !fleetTeam() && <SmallLine>{`Team ${owner}`}</SmallLine>}
    </>
  );
}

function rowOf(event: AuditEventView): Row {
  const { id, at, kind, detail, reason, actor, source } = event;
  return {
    key: id,
    cells: {
      When: <Clock time={at} />,
      Token: <Subject event={event} />,
      What: (
        <>
          <Badge text={kind} /> {detail}
          {reason && (
            <p>
              <small>Reason: </small>
              <bdi>{reason}</bdi>
            </p>
          )}
        </>
      ),
      Who: (
        <>
          {otherActors.get(actor) ?? actor}
          <SmallLine>{source}</SmallLine>
        </>
      ),
    },
  };
}

function tidy({ token, owner, cursors }: AuditPlace): AuditPlace {
  return { token: auditReferenceOf(token), owner: owner.trim(), cursors };
}

async function read({ cursors, ...wanted }: AuditPlace): Promise<AuditPage> {
  const query = queryOf({ ...wanted, cursor: cursors.at(-1), limit: pageSize });
  // First, so that a refused query still tells whose key it is.
  await learnHolder();
  return call<AuditPage>(`audit?${query}`, { key: fleetKey() });
}

function AuditLog({ forget }: { forget: Forget }): JSX.Element {
  const search = useSearch({ placeAt: auditPlaceAt, tidy, addressOf: auditPageOf, read, forget });
  const { typed, type, error } = search;
  return (
    <>
      <OutOfDate error={error} />
      <div class="card audit">
        <p class="muted">Who did what, newest first, also to tokens that are deleted.</p>
        <TokenField
          label="Token"
          type="search"
          placeholder="Its name or a former one, its URL, or its eight characters"
          first={typed.token}
          onReading={({ text }) => type({ token: text })}
        >
          <OwnerField search={search} />
        </TokenField>
        <Results search={search} what="the audit log">
          {({ events }) =>
            events.length > 0 ? (
              <Table rows={events.map(rowOf)} />
            ) : (
              <p class="empty">No record matches, of those that this key may see.</p>
            )
          }
        </Results>
      </div>
    </>
  );
}

/** The audit log, as far as the fleet key may see it. */
export function AuditLogPage(): JSX.Element {
  return <KeyedPage title="Audit log">{(forget) => <AuditLog forget={forget} />}</KeyedPage>;
}
