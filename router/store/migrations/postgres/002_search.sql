-- Blank lines separate the statements. They also run at the end of a copy, when the tables are full.

-- An entry's terms, and one more that names its block of 4,096 ids.
CREATE OR REPLACE FUNCTION search_vector(id BIGINT, terms TEXT) RETURNS tsvector LANGUAGE sql IMMUTABLE AS $$
    SELECT array_to_tsvector(string_to_array(terms || ' #' || CAST(id >> 12 AS TEXT), ' '))
$$

-- Every lookup reads the whole pending list, so it is kept short.
CREATE INDEX search_entries_by_term ON search_entries USING gin (search_vector(id, terms))
WITH (gin_pending_list_limit = 128) WHERE terms IS NOT NULL

-- GIN returns matches in no order, so finding the newest would mean reading them all. Looking in the latest blocks
-- first finds enough of a common word, and only a rare one is looked for everywhere.
CREATE OR REPLACE FUNCTION newest_matches(query TEXT, most INTEGER) RETURNS TABLE (id BIGINT)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    wanted tsquery := replace(replace(query, ' AND ', ' & '), ' OR ', ' | ');
    latest BIGINT := (SELECT max(entry.id) >> 12 FROM search_entries entry);
    reach INTEGER;
    blocks tsquery;
    ids BIGINT[];
BEGIN
    FOREACH reach IN ARRAY ARRAY[2, 16, NULL] LOOP
        blocks := (SELECT string_agg('#' || block, ' | ') FROM generate_series(latest - reach + 1, latest) block);
        ids := ARRAY(
            SELECT matched.id FROM (
                SELECT entry.id FROM search_entries entry
                WHERE terms IS NOT NULL AND search_vector(entry.id, terms) @@ coalesce(wanted && blocks, wanted)
                OFFSET 0
            ) matched ORDER BY matched.id DESC LIMIT most
        );
        EXIT WHEN cardinality(ids) = most;
    END LOOP;
    RETURN QUERY SELECT unnest(ids);
END
$$
