-- Blank lines separate the statements. They also run at the end of a copy, when the tables are full.

-- An entry's terms, and two more that name its blocks of 4,096 and of 65,536 ids.
CREATE OR REPLACE FUNCTION search_vector(id BIGINT, terms TEXT) RETURNS tsvector LANGUAGE sql IMMUTABLE AS $$
    SELECT array_to_tsvector(string_to_array(terms || ' 12#' || CAST(id >> 12 AS TEXT) || ' 16#' || CAST(id >> 16 AS TEXT), ' '))
$$

-- Every lookup reads the whole pending list, so it is kept short.
CREATE INDEX search_entries_by_term ON search_entries USING gin (search_vector(id, terms))
WITH (gin_pending_list_limit = 128) WHERE terms IS NOT NULL

-- GIN returns matches in no order, so finding the newest would mean reading them all. Looking first in the last two
-- blocks of each size finds enough of a common word, and only a rare one is looked for everywhere.
CREATE OR REPLACE FUNCTION newest_matches(query TEXT, most INTEGER) RETURNS TABLE (id BIGINT)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    wanted tsquery := replace(replace(replace(query, ' AND ', ' & '), ' OR ', ' | '), ' NOT ', ' & !');
    latest BIGINT := (SELECT max(entry.id) FROM search_entries entry);
    bits INTEGER;
    blocks tsquery;
    ids BIGINT[];
BEGIN
    FOREACH bits IN ARRAY ARRAY[12, 16, NULL] LOOP
        blocks := bits || '#' || (latest >> bits) || ' | ' || bits || '#' || ((latest >> bits) - 1);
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
