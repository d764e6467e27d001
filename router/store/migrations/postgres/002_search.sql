-- Blank lines separate the statements. They also run at the end of a copy, when the tables are full.

-- An entry's terms, and one more that names its block of 4,096 ids.
CREATE OR REPLACE FUNCTION search_vector(id BIGINT, terms TEXT) RETURNS tsvector LANGUAGE sql IMMUTABLE AS $$
    SELECT array_to_tsvector(string_to_array(terms || ' 12#' || CAST(id >> 12 AS TEXT), ' '))
$$

-- Every lookup reads the whole pending list, so it is kept short.
CREATE INDEX search_entries_by_term ON search_entries USING gin (search_vector(id, terms))
WITH (gin_pending_list_limit = 128) WHERE terms IS NOT NULL

-- Up to `most` entries that match all the queries. GIN tries them in order, and skips ahead at the first that fails.
CREATE OR REPLACE FUNCTION matches_of(queries TEXT[], most INTEGER) RETURNS BIGINT[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    conditions TEXT := (
        SELECT string_agg(format('search_vector(id, terms) @@ %L::tsquery', query), ' AND ') FROM unnest(queries) query
    );
    ids BIGINT[];
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT id FROM search_entries WHERE terms IS NOT NULL AND %s LIMIT $1)', conditions)
    INTO ids USING most;
    RETURN ids;
END
$$

-- GIN returns matches in no order, so finding the newest would mean reading them all. This reads blocks of ids,
-- from the newest back, until it has enough. If the first blocks show that matches are rare, it asks for all at once.
CREATE OR REPLACE FUNCTION newest_matches(query TEXT, most INTEGER) RETURNS TABLE (id BIGINT)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
    wanted TEXT[] := string_to_array(replace(replace(query, ' OR ', ' | '), ' NOT ', ' & !'), ' AND ');
    oldest BIGINT := (SELECT min(entry.id) >> 12 FROM search_entries entry);
    newest BIGINT := (SELECT max(entry.id) >> 12 FROM search_entries entry);
    few INTEGER := most + 2000;
    width INTEGER := 2;
    walked INTEGER := 0;
    rate REAL;
    blocks TEXT;
    ids BIGINT[] := '{}';
    everywhere BIGINT[];
BEGIN
    WHILE newest >= oldest AND cardinality(ids) < most LOOP
        blocks := (SELECT string_agg('12#' || block, ' | ') FROM generate_series(newest - width + 1, newest) block);
        ids := ids || matches_of(blocks || wanted, NULL);
        newest := (SELECT max(entry.id) >> 12 FROM search_entries entry WHERE entry.id < (newest - width + 1) << 12);
        walked := walked + width;
        IF walked = 2 AND newest >= oldest AND cardinality(ids) < least(most, few / (newest - oldest + 1) + 1) THEN
            everywhere := matches_of(wanted, few);
            IF cardinality(everywhere) < few THEN
                ids := everywhere;
                EXIT;
            END IF;
        END IF;
        rate := CAST(greatest(cardinality(ids), 1) AS REAL) / walked;
        width := least(ceil((most - cardinality(ids)) / rate), 2 * walked, 32);  -- As many as should hold the rest.
    END LOOP;
    RETURN QUERY SELECT entry FROM unnest(ids) entry ORDER BY entry DESC LIMIT most;
END
$$
