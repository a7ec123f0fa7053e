-- What the API cleared from a request's prompt. The counts are that request's totals, so they
-- must not be added up across requests.
CREATE TABLE context_edits (
    request TEXT NOT NULL REFERENCES requests (id) ON DELETE CASCADE,
    type TEXT NOT NULL,
    cleared_input_tokens INTEGER NOT NULL,
    cleared_tool_uses INTEGER NOT NULL,
    cleared_thinking_turns INTEGER NOT NULL,
    PRIMARY KEY (request, type)
) WITHOUT ROWID;
