"""The database: its tables, connections and schema version."""
