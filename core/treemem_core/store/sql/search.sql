-- name: searchable
space_id = %(space)s AND status = 'active' AND text_hash IS NOT NULL
AND (expires_at IS NULL OR expires_at > now())
AND (%(types)s::text[] IS NULL OR type = ANY(%(types)s))
AND (%(task)s::text IS NULL OR task = %(task)s)
AND (%(since)s::timestamptz IS NULL OR at >= %(since)s)
AND (%(until)s::timestamptz IS NULL OR at <= %(until)s)
AND facets @> %(facets)s::text[]

-- name: term_statistics
SELECT count(*), coalesce(avg(cardinality(terms)), 1)::float8 FROM nodes WHERE {searchable}

-- name: term_matches
SELECT id, cardinality(terms), ARRAY(SELECT term FROM unnest(terms) AS term WHERE term = ANY(%(terms)s::text[]))
FROM nodes WHERE {searchable} AND terms && %(terms)s::text[]

-- name: nearest
-- An exact scan of one space. Vectors are of unit length, so the inner product is the cosine.
WITH query AS MATERIALIZED (SELECT %(vector)s::text::vector AS vector),
scored AS MATERIALIZED (
    SELECT id, (
        SELECT -(embedding <#> (SELECT vector FROM query)) FROM vectors
        WHERE tenant = %(tenant)s AND model = %(model)s AND text_hash = nodes.text_hash
    ) AS similarity
    FROM nodes WHERE {searchable}
)
(SELECT id, similarity FROM scored WHERE similarity IS NOT NULL ORDER BY similarity DESC LIMIT %(rows)s)
UNION
SELECT id, similarity FROM scored WHERE similarity IS NOT NULL AND id = ANY(%(also)s::text[])
