import type { ComponentChildren, JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { Alert, Loading } from "../parts/frames.tsx";
import { TextField } from "../parts/inputs.tsx";
import { fleetTeam } from "../service/keys.ts";
import type { Search } from "./search.ts";

/** The field that narrows a list to a team. */
export function OwnerField({
  search: { typed, type },
}: {
  search: Search<{ owner: string }, unknown>;
}): ComponentChildren {
  // A team needs it only to clear what came in the admin's link.
  const [cameWithOwner] = useState(typed.owner !== "");
  return (
    (fleetTeam() === null || cameWithOwner) && (
      <TextField
        label="Owner"
        type="search"
        placeholder="A team"
        value={typed.owner}
        onValue={(owner) => type({ owner })}
      />
    )
  );
}

interface PagerProps {
  /** One for each page after the first. */
  cursors: readonly string[];
  /** Undefined until it is known. */
  next: string | null | undefined;
  go(cursors: string[]): void;
}

function Pager({ cursors, next, go }: PagerProps): ComponentChildren {
  // It stays while a page loads, and its buttons are never `disabled`, as either would drop the focus.
  const isShown = useRef(false);
  if (next !== undefined) isShown.current = cursors.length > 0 || next !== null;
  const button = (label: string, target: string[] | undefined): JSX.Element => (
    <button type="button" aria-disabled={!target} onClick={() => target && go(target)}>
      {label}
    </button>
  );
  return (
    isShown.current && (
      <div class="row tight end">
        <span class="muted">{`Page ${cursors.length + 1}`}</span>
        {button("Previous", cursors.length > 0 ? cursors.slice(0, -1) : undefined)}
        {button("Next", next ? [...cursors, next] : undefined)}
      </div>
    )
  );
}

interface ResultsProps<Page> {
  search: Search<{ cursors: string[] }, Page>;
  /** It follows "Loading". */
  what: string;
  children(page: Page): ComponentChildren;
}

/** What a search found, or else that it is on its way or refused, with Previous and Next. */
export function Results<Page extends { next: string | null }>({
  search: { typed, go, page, refusal },
  what,
  children,
}: ResultsProps<Page>): JSX.Element {
  return (
    <>
      {refusal && <Alert message={refusal.message} />}
      {page ? children(page) : !refusal && <Loading what={what} />}
      <Pager
        cursors={typed.cursors}
        next={refusal ? null : page?.next}
        go={(cursors) => go({ cursors })}
      />
    </>
  );
}
