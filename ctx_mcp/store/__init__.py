"""The schema, its migrations, and every SQL statement."""
