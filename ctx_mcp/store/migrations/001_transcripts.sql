-- Times are milliseconds since the Unix epoch. `n` is a row number that other tables refer to;
-- `id` is the name that users see.

CREATE TABLE sessions (
    n INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    host TEXT NOT NULL,
    project TEXT,
    title TEXT,
    subagent_of TEXT,       -- a session id
    forked_from TEXT,       -- a session id
    fork_position INTEGER,  -- it inherits the entries of forked_from before this position
    started_at INTEGER,
    last_at INTEGER,
    written_at INTEGER      -- when its transcript file last changed
);
CREATE INDEX sessions_by_project ON sessions (project);
CREATE INDEX sessions_by_time ON sessions (last_at);
CREATE INDEX subagent_sessions ON sessions (subagent_of) WHERE subagent_of IS NOT NULL;
CREATE INDEX inheriting_sessions ON sessions (forked_from) WHERE fork_position IS NOT NULL;

-- One content block each. Their texts are in `chunks`.
CREATE TABLE entries (
    n INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    at INTEGER NOT NULL,
    role TEXT NOT NULL,
    kind TEXT NOT NULL,
    parent TEXT,                  -- the id of the entry before it in the model's context
    continues INTEGER NOT NULL,   -- it is not the first block of its message
    position INTEGER,
    agent TEXT NOT NULL,          -- empty on the main thread
    tool TEXT,
    call_id TEXT,
    saved_as TEXT,                -- the file that the host saved the whole output to
    stub_of TEXT,                 -- the id of the entry that holds the whole of it
    failed INTEGER NOT NULL,
    partial INTEGER NOT NULL,     -- the host cut it before it could be saved
    searchable INTEGER NOT NULL,
    copied INTEGER NOT NULL,      -- known only from a fork's replay
    seen_bytes INTEGER NOT NULL,  -- the size of what the model saw
    has_original INTEGER NOT NULL,
    whole_bytes INTEGER NOT NULL, -- the size of the original, or else of what the model saw
    whole_lines INTEGER NOT NULL
);
CREATE INDEX entries_by_time ON entries (at);
CREATE INDEX entries_by_call ON entries (call_id) WHERE call_id IS NOT NULL;
CREATE INDEX entries_by_saved_file ON entries (saved_as) WHERE saved_as IS NOT NULL;
CREATE INDEX stubs ON entries (stub_of) WHERE stub_of IS NOT NULL;

-- A fork shares its parent's entries.
CREATE TABLE session_entries (
    session INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    PRIMARY KEY (session, entry)
) WITHOUT ROWID;
CREATE INDEX sessions_by_entry ON session_entries (entry);

CREATE TABLE chunks (
    n INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, so it tells what is new
    entry INTEGER NOT NULL,
    part TEXT NOT NULL,       -- 'seen', 'original', or 'block': the rest of the block, as JSON
    offset INTEGER NOT NULL,  -- of its first byte in that part
    line INTEGER NOT NULL,    -- that its first byte is on, from 1
    size INTEGER NOT NULL,    -- a chunk cut inside a line holds a little more, for search
    packed INTEGER NOT NULL,  -- the body is compressed with Zstandard
    body BLOB NOT NULL
);
CREATE INDEX chunks_in_order ON chunks (entry, part, offset, line);

-- One row for each searchable chunk. `rowid / 524287` is its entry.
CREATE VIRTUAL TABLE search USING fts5 (
    text, content = '', columnsize = 0, tokenize = 'porter unicode61 remove_diacritics 2'
);
-- One segment for each transaction of a sync, not one for each megabyte.
INSERT INTO search (search, rank) VALUES ('hashsize', 16777216);
INSERT INTO search (search, rank) VALUES ('automerge', 8);
CREATE VIRTUAL TABLE search_words USING fts5vocab (search, row);
CREATE VIRTUAL TABLE search_places USING fts5vocab (search, instance);

-- One call to a model each. The token counts do not overlap.
CREATE TABLE requests (
    n INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    session INTEGER NOT NULL,  -- the one that pays for it
    at INTEGER NOT NULL,
    model TEXT NOT NULL,
    input INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write_5m INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    output INTEGER NOT NULL,
    web_searches INTEGER NOT NULL,
    after TEXT,                -- the id of the last entry in its context
    agent TEXT NOT NULL,
    purpose TEXT NOT NULL,     -- empty for a step of the conversation
    tier TEXT NOT NULL,
    speed TEXT NOT NULL,
    region TEXT NOT NULL,
    window INTEGER,
    billed_usd REAL,
    cost_usd REAL,             -- NULL when the price is unknown
    context INTEGER            -- its size, where a request sums several steps and states it apart
);
CREATE INDEX requests_by_session ON requests (session, at);

-- The requests that stand in more than one session's transcript.
CREATE TABLE request_claims (
    request TEXT NOT NULL,
    session INTEGER NOT NULL,
    PRIMARY KEY (request, session)
) WITHOUT ROWID;
CREATE INDEX claims_by_session ON request_claims (session);

-- `requests`, summed.
CREATE TABLE session_usage (
    session INTEGER NOT NULL,
    model TEXT NOT NULL,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    requests INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write_5m INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    output INTEGER NOT NULL,
    web_searches INTEGER NOT NULL,
    cost_usd REAL NOT NULL,     -- of the requests with a known price
    unpriced INTEGER NOT NULL,
    billed INTEGER NOT NULL,    -- requests whose cost is the provider's own figure
    PRIMARY KEY (session, model)
) WITHOUT ROWID;

-- Prices already looked up, and under the key '' the fingerprint of the table that they are from.
CREATE TABLE tariffs (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- How far each transcript file has been read.
CREATE TABLE files (
    path BLOB PRIMARY KEY,
    size INTEGER NOT NULL,      -- with mtime_ns, the file as it was when read to its end
    mtime_ns INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    checksum INTEGER NOT NULL,  -- of the first and last bytes read, which shows a rewrite
    bad_lines INTEGER NOT NULL,
    session TEXT,
    excluded_by TEXT,           -- the exclude_projects setting that kept its records out
    state BLOB NOT NULL         -- the reader's, as JSON; never any transcript text
);

-- What a feature keeps between calls: the planner's state, a cached summary.
CREATE TABLE session_state (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (session, name)
);

-- What `forget` removed, so that no sync brings it back. NULL matches any session or project.
CREATE TABLE forgotten (session TEXT, project TEXT, before INTEGER NOT NULL);
CREATE INDEX forgotten_by_session ON forgotten (session);
