"""One reader per transcript format, and the sync that feeds the store."""
