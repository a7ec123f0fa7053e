-- One tool call through `ctx-mcp wrap` each. Only a shortened result is also in `entries`.
CREATE TABLE wrapped_calls (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    at INTEGER NOT NULL,
    client TEXT NOT NULL,         -- the name that the host gave for itself
    tool TEXT NOT NULL,
    whole_bytes INTEGER NOT NULL, -- the size of the result's text
    seen_bytes INTEGER NOT NULL   -- the size of what was passed on
);
CREATE INDEX wrapped_calls_by_session ON wrapped_calls (session, at);
