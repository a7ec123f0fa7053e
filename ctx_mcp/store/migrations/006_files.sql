-- The git branch that the host last recorded for the session's main thread.
ALTER TABLE sessions ADD COLUMN branch TEXT;
