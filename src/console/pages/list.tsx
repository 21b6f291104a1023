import type { JSX } from "preact";
import type { TokenPage } from "../../api/token-view.ts";
import { hasTrouble, TokenTable, TroubleLinks } from "../cards/token-table.tsx";
import { Notice, OutOfDate } from "../parts/frames.tsx";
import { Radios, TextField } from "../parts/inputs.tsx";
import { TokenField } from "../parts/token-field.tsx";
import { type ListPlace, listPageOf, listPlaceAt } from "../routes.ts";
import { countOf, filterRows, filters, readFleet } from "../service/fleet.ts";
import { type Forget, KeyedPage } from "./keyed.tsx";
import { useSearch } from "./search.ts";
import { OwnerField, Results } from "./search-parts.tsx";

const pageSize = 25;

function placeAt(hash: string): ListPlace {
  const place = listPlaceAt(hash);
  return filters.has(place.filter) ? place : { ...place, filter: "" };
}

function tidy({ label, owner, ...rest }: ListPlace): ListPlace {
  return { ...rest, label: label.trim(), owner: owner.trim() };
}

function read({ filter, cursors, ...wanted }: ListPlace): Promise<TokenPage> {
  return readFleet(filter, { ...wanted, limit: pageSize, cursor: cursors.at(-1) });
}

function Tokens({ page, isCurrent }: { page: TokenPage; isCurrent: boolean }): JSX.Element {
  if (page.tokens.length > 0) return <TokenTable views={page.tokens} isCurrent={isCurrent} />;
  if (countOf("", page) === 0)
    return (
      <p class="empty">
        There are no tokens yet. <a href="#/">Make one</a>
      </p>
    );
  return (
    <p class="empty">
      {page.next ? "No token matches so far. Next searches on." : "No token matches."}
    </p>
  );
}

function TokenList({ forget }: { forget: Forget }): JSX.Element {
  const search = useSearch({ placeAt, tidy, addressOf: listPageOf, read, forget });
  const { typed, type, go, lastPage, error } = search;
  const titleOf = (filter: string): JSX.Element => (
    <>
      {filter || "all"}
      <small>{lastPage && countOf(filter, lastPage).toLocaleString("en")}</small>
    </>
  );
  return (
    <>
      <OutOfDate error={error} />
      {lastPage && hasTrouble(lastPage) && (
        <Notice tone="warn">
          Needs attention: <TroubleLinks page={lastPage} />
        </Notice>
      )}
      <div class="card">
        <TokenField
          label="Find a token"
          type="search"
          placeholder="Its name, URL or path, or a node"
          first={typed.search}
          onReading={({ text }) => type({ search: text })}
        >
          <TextField
            label="Label"
            type="search"
            placeholder="env=prod, or env"
            value={typed.label}
            onValue={(label) => type({ label })}
          />
          <OwnerField search={search} />
        </TokenField>
        <div class="row tight" role="radiogroup" aria-label="Show">
          {filterRows.map((row) => (
            <div key={row.join()} class="choices">
              <Radios
                name="filter"
                choices={row}
                chosen={typed.filter}
                choose={(filter) => go({ filter })}
                titleOf={titleOf}
              />
            </div>
          ))}
        </div>
        <Results search={search} what="tokens">
          {(page) => <Tokens page={page} isCurrent={!error} />}
        </Results>
      </div>
    </>
  );
}

/** Every token that the fleet key may see. */
export function ListPage(): JSX.Element {
  return <KeyedPage title="All tokens">{(forget) => <TokenList forget={forget} />}</KeyedPage>;
}
