-- A token is one JSON document. The other columns repeat what sweeps and lists search by.
CREATE TABLE tokens (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  state TEXT NOT NULL,
  pinned INTEGER NOT NULL,
  used_at INTEGER NOT NULL,
  changed_at INTEGER NOT NULL,
  document TEXT NOT NULL
) STRICT;

CREATE INDEX tokens_by_use ON tokens (state, used_at) WHERE pinned = 0;
CREATE INDEX tokens_by_change ON tokens (state, changed_at, name);

-- Counting a million rows would stall every request, so the counts are kept as rows change.
CREATE TABLE token_counts (state TEXT PRIMARY KEY, count INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO token_counts
VALUES ('unused', 0), ('forming', 0), ('complete', 0), ('rotated', 0), ('expired', 0);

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

-- What /health writes to.
CREATE TABLE probe (id INTEGER PRIMARY KEY, payload BLOB NOT NULL) STRICT;
