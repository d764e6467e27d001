-- Blank lines separate the statements. They also run at the end of a copy, when the tables are full.

-- The terms are already words with spaces between them. Ranking reads them from the table, so no positions are kept.
CREATE VIRTUAL TABLE search_index USING fts5 (
    terms, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'"
)

INSERT INTO search_index (rowid, terms) SELECT id, terms FROM search_entries WHERE terms IS NOT NULL ORDER BY id

CREATE TRIGGER search_entry_changed AFTER UPDATE OF terms ON search_entries BEGIN
    INSERT INTO search_index (search_index, rowid, terms) SELECT 'delete', old.id, old.terms WHERE old.terms IS NOT NULL;
    INSERT INTO search_index (rowid, terms) SELECT new.id, new.terms WHERE new.terms IS NOT NULL;
END

CREATE TRIGGER search_entry_deleted AFTER DELETE ON search_entries WHEN old.terms IS NOT NULL BEGIN
    INSERT INTO search_index (search_index, rowid, terms) VALUES ('delete', old.id, old.terms);
END
