-- The git branch that the host last recorded for the session's main thread.
ALTER TABLE sessions ADD COLUMN branch TEXT;

-- What a host recorded about a change to a file, beyond the call and the result that the model saw.
CREATE TABLE file_records (
    n INTEGER PRIMARY KEY,
    entry TEXT NOT NULL,     -- the id of the entry that it belongs to
    path TEXT NOT NULL,
    step TEXT NOT NULL,      -- tells apart one entry's records of one file
    name TEXT NOT NULL,      -- the path's last component, in lower case
    version INTEGER NOT NULL,  -- of the reader that gave it
    base INTEGER,            -- the record whose JSON is the compression dictionary of this one
    depth INTEGER NOT NULL,  -- how many bases it had when stored; -1 if it is too small to be one
    body BLOB NOT NULL       -- the host's JSON, compressed with Zstandard
);
CREATE INDEX file_records_by_entry ON file_records (entry);
CREATE INDEX file_records_by_name ON file_records (name);
