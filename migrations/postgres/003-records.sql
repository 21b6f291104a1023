-- Only the program can convert the old rows. It copies them from `muster_old_rows` in this transaction, and drops them.
ALTER TABLE muster_tokens RENAME TO muster_old_tokens;
ALTER TABLE muster_pulses RENAME TO muster_old_pulses;
ALTER INDEX muster_tokens_pkey RENAME TO muster_old_tokens_pkey;
ALTER INDEX muster_pulses_pkey RENAME TO muster_old_pulses_pkey;
DROP INDEX muster_tokens_by_use, muster_tokens_by_change;
DROP FUNCTION muster_keep_terms, muster_refuse_format_1 CASCADE;
DROP TABLE muster_terms;
ALTER TABLE muster_listening DROP COLUMN outdated_at;
ALTER TABLE muster_audit ADD COLUMN stranger_bytes bigint NOT NULL DEFAULT 0;

-- /health writes here, so a replica of an earlier format fails it, and its load balancer drops it.
ALTER TABLE muster_settings RENAME COLUMN name TO setting;

-- Where format 1 wrote last, the agents in the document are the newer.
CREATE VIEW muster_old_rows AS
  SELECT document, CASE WHEN derived_version = version THEN crew END AS crew, (
    SELECT json_agg(json_build_object(
      'fingerprint', fingerprint, 'at', at, 'markIndex', mark_index, 'raftIndex', raft_index, 'dbSize', db_size
    ))::text FROM muster_old_pulses AS pulse WHERE pulse.name = token.name
  ) AS pulses
  FROM muster_old_tokens AS token;

-- A token and its tags are JSON, kept as text because jsonb cannot hold every string.
-- The other columns repeat what they are found by, with names in lower case.
CREATE TABLE muster_tokens (
  -- What notifications name, as any database user can read those.
  row_id bigint GENERATED ALWAYS AS IDENTITY,
  -- Raised by every write to the token or its cluster, so that a writer can tell that nobody came between its read and itself.
  version bigint NOT NULL DEFAULT 1,
  id text COLLATE "C" PRIMARY KEY,
  state text NOT NULL,
  pinned smallint NOT NULL,
  revision bigint NOT NULL,
  used_at bigint NOT NULL,
  changed_at bigint NOT NULL,
  waiting_since bigint,
  owner text COLLATE "C",
  name text COLLATE "C",
  read_id text COLLATE "C",
  -- A stranger's address, and the bytes of the strangers' room that the token takes. A mint must not pay for an index of these.
  stranger text COLLATE "C",
  stranger_bytes bigint NOT NULL,
  monitored smallint NOT NULL,
  tags text NOT NULL,
  document text NOT NULL
);

CREATE INDEX muster_tokens_by_use ON muster_tokens (state, used_at) WHERE pinned = 0;
CREATE INDEX muster_tokens_by_change ON muster_tokens (state, changed_at, id);
CREATE INDEX muster_tokens_by_waiting ON muster_tokens (waiting_since, id, monitored) WHERE waiting_since IS NOT NULL;
CREATE INDEX muster_tokens_by_read_id ON muster_tokens (read_id) WHERE read_id IS NOT NULL;
CREATE UNIQUE INDEX muster_tokens_by_name ON muster_tokens (name, coalesce(owner, '')) WHERE name IS NOT NULL;
CREATE INDEX muster_tokens_by_owner ON muster_tokens (owner, id) WHERE owner IS NOT NULL;
CREATE INDEX muster_tokens_by_owner_change ON muster_tokens (owner, state, changed_at, id) WHERE owner IS NOT NULL;
CREATE INDEX muster_tokens_by_owner_waiting ON muster_tokens (owner, waiting_since, id)
  WHERE owner IS NOT NULL AND waiting_since IS NOT NULL;

-- A token's labels, and the names and addresses of its nodes.
CREATE TABLE muster_index_keys (
  key text COLLATE "C" NOT NULL,
  token text COLLATE "C" NOT NULL,
  owner text COLLATE "C",
  PRIMARY KEY (key, token)
);

CREATE INDEX muster_index_keys_by_owner ON muster_index_keys (owner, key, token) WHERE owner IS NOT NULL;

-- A cluster is JSON too, without its agents.
CREATE TABLE muster_clusters (
  token text COLLATE "C" PRIMARY KEY REFERENCES muster_tokens ON DELETE CASCADE,
  health text,
  monitored smallint NOT NULL,
  review_at bigint,
  stamp text NOT NULL,
  pulses_until bigint NOT NULL,
  document text NOT NULL
);

CREATE INDEX muster_clusters_by_health ON muster_clusters (health, token, monitored) WHERE health IS NOT NULL;
CREATE INDEX muster_clusters_by_review ON muster_clusters (review_at) WHERE review_at IS NOT NULL;

-- An agent's last whole heartbeat.
CREATE TABLE muster_agents (
  token text COLLATE "C" NOT NULL REFERENCES muster_tokens ON DELETE CASCADE,
  node text COLLATE "C" NOT NULL,
  document text NOT NULL,
  PRIMARY KEY (token, node)
);

-- An agent's pulses move on the columns from `at` to `db_size`. None of those has an index, rows are short,
-- and pages are left half empty, so a pulse stays on its page.
CREATE TABLE muster_pulses (
  token text COLLATE "C" NOT NULL REFERENCES muster_tokens ON DELETE CASCADE,
  node text COLLATE "C" NOT NULL,
  fingerprint text COLLATE "C",
  late_after bigint NOT NULL,
  dead_after bigint NOT NULL,
  missed_at bigint,
  at bigint NOT NULL,
  mark_index bigint NOT NULL,
  raft_index bigint NOT NULL,
  db_size bigint NOT NULL,
  PRIMARY KEY (token, node)
) WITH (fillfactor = 50);

CREATE UNIQUE INDEX muster_pulses_by_fingerprint ON muster_pulses (fingerprint);
