"""How the formats that are kept in files are read."""
