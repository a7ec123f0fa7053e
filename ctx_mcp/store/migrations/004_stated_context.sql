-- The context's size, where a request sums several steps and its source states the size apart.
ALTER TABLE requests ADD COLUMN context INTEGER;
