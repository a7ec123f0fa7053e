-- The version of the format's reader that read the file. When a release has a higher one, the file
-- is read again.
ALTER TABLE files ADD COLUMN version INTEGER NOT NULL DEFAULT 1;
-- The host whose format it is. NULL if not known; empty if the file was looked for and is gone.
ALTER TABLE files ADD COLUMN format TEXT;
CREATE INDEX files_by_version ON files (version, format, path);

-- How far each file has been read again. Meanwhile its row in `files` follows what is appended.
CREATE TABLE rereads (path BLOB PRIMARY KEY, cursor BLOB NOT NULL);

-- The version of the reader that gave the record; a higher one corrects it. NULL if no file did.
ALTER TABLE entries ADD COLUMN version INTEGER DEFAULT 1;
ALTER TABLE requests ADD COLUMN version INTEGER DEFAULT 1;

-- Hashes of the rows of its reply, which tell apart the requests that were given one id.
ALTER TABLE requests ADD COLUMN marks TEXT NOT NULL DEFAULT '';
-- It is known only from a copy: in a fork's file, or in a report of a subagent's progress.
ALTER TABLE requests ADD COLUMN copied INTEGER NOT NULL DEFAULT 0;

-- A better reader gave the entry's row another id. The entry can still be fetched by this one.
ALTER TABLE session_entries ADD COLUMN superseded INTEGER NOT NULL DEFAULT 0;
-- A hash of each request that only an older reader counted, so that no export brings it back.
CREATE TABLE superseded_requests (hash TEXT PRIMARY KEY) WITHOUT ROWID;
