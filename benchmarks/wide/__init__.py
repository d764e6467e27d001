"""Everything that a person or an agent can do, timed on a new database and on an old one."""
