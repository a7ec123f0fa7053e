-- Where the host was working, if not in the folder where the session began.
ALTER TABLE entries ADD COLUMN folder TEXT;
ALTER TABLE requests ADD COLUMN folder TEXT;
