-- Where the host was working, if not in the folder where the session began.
ALTER TABLE entries ADD COLUMN folder TEXT;
ALTER TABLE requests ADD COLUMN folder TEXT;

-- `project` is the folder where the session began, and `repository` its main checkout.
ALTER TABLE sessions ADD COLUMN repository TEXT;
-- The SHA-256 of `project`, where the host records only that.
ALTER TABLE sessions ADD COLUMN project_hash TEXT;
DROP INDEX sessions_by_project;
CREATE INDEX sessions_by_project ON sessions (repository, project);
CREATE INDEX sessions_by_project_hash ON sessions (project_hash) WHERE project_hash IS NOT NULL;

-- Each folder that a host has worked in. A key is the same for all spellings of a path.
CREATE TABLE folders (
    path TEXT NOT NULL,
    repository TEXT NOT NULL,
    key TEXT NOT NULL,
    main_key TEXT NOT NULL,  -- of the same folder in the main checkout
    UNIQUE (path, repository)
);
CREATE INDEX folders_by_key ON folders (key);
CREATE INDEX folders_by_main_key ON folders (main_key);

-- The entries and requests that `forget` removed. A request stands under two hashes of its id.
CREATE TABLE forgotten_records (
    id TEXT PRIMARY KEY,
    at INTEGER,
    hash INTEGER  -- of the start of an entry's text
) WITHOUT ROWID;
CREATE INDEX forgotten_by_time ON forgotten_records (at, hash) WHERE at IS NOT NULL;

-- The same hashes for an agent's conversation, whose caller may send its messages in other places.
CREATE TABLE forgotten_texts (session TEXT, hash INTEGER, PRIMARY KEY (session, hash)) WITHOUT ROWID;

-- A limit that a wrong clock put in the future keeps new sessions out. Those that were forgotten
-- have rows of their own.
UPDATE forgotten SET before = 0 WHERE session IS NULL AND before > 1000 * (strftime('%s') + 1);

-- The sessions of which that exclude_projects setting kept something out.
CREATE TABLE excluded_sessions (
    session TEXT PRIMARY KEY,
    excluded_by TEXT NOT NULL,
    folder TEXT  -- the excluded folder where it began, if it did
) WITHOUT ROWID;

CREATE INDEX damaged_files ON files (session) WHERE bad_lines OR offset BETWEEN 1 AND size - 3;

-- One row, which changes with each checkpoint. It tells this file from a backup of it.
CREATE TABLE generation (token INTEGER NOT NULL);
INSERT INTO generation VALUES (random());
