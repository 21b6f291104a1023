-- Only the program can convert the old rows. It copies them from `old_rows` in this transaction, and drops them.
DROP TRIGGER terms_insert;
DROP TRIGGER terms_update;
DROP TRIGGER terms_delete;
DROP TRIGGER count_insert;
DROP TRIGGER count_update;
DROP TRIGGER count_delete;
DROP INDEX tokens_by_use;
DROP INDEX tokens_by_change;
DROP INDEX tokens_without_terms;
DROP INDEX clusters_by_health;
DROP INDEX clusters_by_review;
DROP TABLE terms;
ALTER TABLE tokens RENAME TO old_tokens;
ALTER TABLE clusters RENAME TO old_clusters;
ALTER TABLE pulses RENAME TO old_pulses;
ALTER TABLE audit ADD COLUMN stranger_bytes INTEGER NOT NULL DEFAULT 0;

CREATE VIEW old_rows AS
  SELECT id AS place, document, crew, sheet -> 'rows' AS pulses
  FROM old_tokens LEFT JOIN old_clusters USING (name) LEFT JOIN old_pulses USING (name);

-- A token and its tags are JSON. The other columns repeat what they are found by, with names in lower case.
CREATE TABLE tokens (
  id TEXT NOT NULL UNIQUE,
  state TEXT NOT NULL,
  pinned INTEGER NOT NULL,
  revision INTEGER NOT NULL,
  used_at INTEGER NOT NULL,
  changed_at INTEGER NOT NULL,
  waiting_since INTEGER,
  owner TEXT,
  name TEXT,
  read_id TEXT,
  -- A stranger's address, and the bytes of the strangers' room that the token takes. A mint must not pay for an index of these.
  stranger TEXT,
  stranger_bytes INTEGER NOT NULL,
  monitored INTEGER NOT NULL,
  tags TEXT NOT NULL,
  document TEXT NOT NULL
) STRICT;

CREATE INDEX tokens_by_use ON tokens (state, used_at) WHERE pinned = 0;
CREATE INDEX tokens_by_change ON tokens (state, changed_at, id);
CREATE INDEX tokens_by_waiting ON tokens (waiting_since, id, monitored) WHERE waiting_since IS NOT NULL;
CREATE INDEX tokens_by_read_id ON tokens (read_id) WHERE read_id IS NOT NULL;
CREATE UNIQUE INDEX tokens_by_name ON tokens (name, coalesce(owner, '')) WHERE name IS NOT NULL;
CREATE INDEX tokens_by_owner ON tokens (owner, id) WHERE owner IS NOT NULL;
CREATE INDEX tokens_by_owner_change ON tokens (owner, state, changed_at, id) WHERE owner IS NOT NULL;
CREATE INDEX tokens_by_owner_waiting ON tokens (owner, waiting_since, id)
  WHERE owner IS NOT NULL AND waiting_since IS NOT NULL;

UPDATE token_counts SET count = 0;

CREATE TRIGGER count_insert AFTER INSERT ON tokens BEGIN
  UPDATE token_counts SET count = count + 1 WHERE state = new.state;
END;

CREATE TRIGGER count_update AFTER UPDATE OF state ON tokens WHEN old.state <> new.state BEGIN
  UPDATE token_counts SET count = count - 1 WHERE state = old.state;
  UPDATE token_counts SET count = count + 1 WHERE state = new.state;
END;

CREATE TRIGGER count_delete AFTER DELETE ON tokens BEGIN
  UPDATE token_counts SET count = count - 1 WHERE state = old.state;
END;

-- A token's labels, and the names and addresses of its nodes.
CREATE TABLE index_keys (
  key TEXT NOT NULL,
  token TEXT NOT NULL,
  owner TEXT,
  PRIMARY KEY (key, token)
) STRICT, WITHOUT ROWID;

CREATE INDEX index_keys_by_owner ON index_keys (owner, key, token) WHERE owner IS NOT NULL;

-- A cluster is JSON too, without its agents.
CREATE TABLE clusters (
  token TEXT PRIMARY KEY REFERENCES tokens (id) ON DELETE CASCADE,
  health TEXT,
  monitored INTEGER NOT NULL,
  review_at INTEGER,
  stamp TEXT NOT NULL,
  pulses_until INTEGER NOT NULL,
  document TEXT NOT NULL
) STRICT;

CREATE INDEX clusters_by_health ON clusters (health, token, monitored) WHERE health IS NOT NULL;
CREATE INDEX clusters_by_review ON clusters (review_at) WHERE review_at IS NOT NULL;

-- An agent's last whole heartbeat.
CREATE TABLE agents (
  token TEXT NOT NULL REFERENCES tokens (id) ON DELETE CASCADE,
  node TEXT NOT NULL,
  document TEXT NOT NULL,
  PRIMARY KEY (token, node)
) STRICT;

-- An agent's pulses move on the columns from `at` to `db_size`. The rows are short, so that saving them writes few pages.
CREATE TABLE pulses (
  token TEXT NOT NULL REFERENCES tokens (id) ON DELETE CASCADE,
  node TEXT NOT NULL,
  fingerprint TEXT,
  late_after INTEGER NOT NULL,
  dead_after INTEGER NOT NULL,
  missed_at INTEGER,
  at INTEGER NOT NULL,
  mark_index INTEGER NOT NULL,
  raft_index INTEGER NOT NULL,
  db_size INTEGER NOT NULL,
  PRIMARY KEY (token, node)
) STRICT;
