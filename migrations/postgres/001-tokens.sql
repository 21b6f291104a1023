-- A token is one JSON document, kept as text because jsonb cannot hold every string.
-- The other columns repeat what sweeps, lists and other replicas search by.
CREATE TABLE muster_tokens (
  id bigint GENERATED ALWAYS AS IDENTITY,
  name text COLLATE "C" PRIMARY KEY,
  state text NOT NULL,
  pinned smallint NOT NULL,
  used_at bigint NOT NULL,
  changed_at bigint NOT NULL,
  document text NOT NULL,
  revision bigint NOT NULL,
  -- Raised by every write, so that a writer can tell that nobody came between its read and itself.
  version bigint NOT NULL DEFAULT 1
);

CREATE INDEX muster_tokens_by_use ON muster_tokens (state, used_at) WHERE pinned = 0;
CREATE INDEX muster_tokens_by_change ON muster_tokens (state, changed_at, name);

-- What replicas must agree on, and what /health writes to.
CREATE TABLE muster_settings (name text PRIMARY KEY, value text NOT NULL);
