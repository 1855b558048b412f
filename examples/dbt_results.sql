{#
  sync.sql as a model for dbt-duckdb. Copy it to models/results.sql, and run dbt in the folder that
  holds out/. It is not incremental, because a table that is added to keeps its first types.
#}
{{ config(materialized = 'table') }}

{% call set_sql_header(config) %}
SET VARIABLE files = (SELECT coalesce(list(file), []) FROM glob('out/results/**/*.parquet'));
SET VARIABLE is_output = getvariable('files') <> [] OR EXISTS (FROM glob('out/.divsub/*'));

CREATE OR REPLACE TEMP MACRO sql_text(text) AS '''' || replace(text, '''', '''''') || '''';
CREATE OR REPLACE TEMP MACRO sql_name(name) AS '"' || replace(name, '"', '""') || '"';
CREATE OR REPLACE TEMP MACRO unescaped(text) AS coalesce(try(url_decode(text)), text);
CREATE OR REPLACE TEMP MACRO folder_value(path, key) AS unescaped(
    nullif(regexp_extract(path, '.*/\Q' || key || '\E=([^/]*)/', 1), '__HIVE_DEFAULT_PARTITION__')
);

-- Write the query from the footers. DuckDB refuses an empty list of files, so test for that first.
SET VARIABLE scans = (FROM query(if(getvariable('files') = [], 'SELECT []', $$
    -- A schema lists a tree of fields, depth first. `pending` rises with each field's children and
    -- falls with each field that has come, so it reaches a new low at each top-level column.
    WITH fields AS (
        SELECT file_name, column_id, name, duckdb_type, num_children,
               sum(coalesce(num_children, 0) - 1) OVER so_far - coalesce(num_children, 0) AS pending
        FROM parquet_schema(getvariable('files'))
        WHERE column_id > 0 AND file_name IN (
            SELECT file_name FROM parquet_file_metadata(getvariable('files')) WHERE num_rows > 0
        )
        WINDOW so_far AS (PARTITION BY file_name ORDER BY column_id)
    ),
    -- DuckDB 1.5 names no type for a nested column. There, the list of its fields stands in.
    top_level AS (
        SELECT file_name, -low AS place,
               coalesce(nullif(first(name ORDER BY column_id), ''), 'C' || (place - 1)) AS name,
               coalesce(first(duckdb_type ORDER BY column_id),
                        list((name, duckdb_type, num_children) ORDER BY column_id)[2:]::VARCHAR
               ) AS type
        FROM (SELECT *, min(pending) OVER (PARTITION BY file_name ORDER BY column_id) AS low
              FROM fields)
        GROUP BY file_name, low
    ),
    files AS (
        SELECT file_name, list({'name': name, 'type': type} ORDER BY place) AS own_columns,
               regexp_extract_all(parse_dirpath(file_name), '/([\pL\pN_][\pL\pN_ .-]*)=', 1) AS keys
        FROM top_level GROUP BY file_name
    ),
    -- Files that are alike are read together. A file's own column wins over a folder's key.
    layouts AS (
        SELECT list(file_name ORDER BY file_name) AS paths, own_columns,
               [key FOR key IN list_sort(list_distinct(keys))
                IF lower(key) NOT IN [lower(own.name) FOR own IN own_columns]] AS added_keys
        FROM files GROUP BY own_columns, keys
    ),
    types AS (
        SELECT name, type,
               TRY_CAST(regexp_extract(type, '^DECIMAL\((\d+),(\d+)\)$', 1) AS INTEGER) AS digits,
               TRY_CAST(regexp_extract(type, '^DECIMAL\((\d+),(\d+)\)$', 2) AS INTEGER) AS scale
        FROM (SELECT unnest(own_columns, recursive := true) FROM layouts
              UNION ALL SELECT unnest(added_keys), 'VARCHAR' FROM layouts)
        WHERE type <> '"NULL"'
    ),
    -- The rule: a column whose types differ becomes text, unless they are all integers, all floats,
    -- or all decimals that fit 38 digits together. DuckDB widens only those without loss.
    as_text AS (
        SELECT coalesce(list(name), []) AS names FROM (
            SELECT lower(name) AS name FROM types GROUP BY ALL
            HAVING count(DISTINCT type) > 1
               AND NOT bool_and(type SIMILAR TO 'U?(TINYINT|SMALLINT|INTEGER|BIGINT)')
               AND NOT bool_and(type IN ('FLOAT', 'DOUBLE'))
               AND NOT (bool_and(scale IS NOT NULL) AND max(digits - scale) + max(scale) <= 38)
        )
    ),
    scans AS (
        SELECT paths[1] AS first_file, format(
            'FROM (SELECT "our file" AS result_file, {}
                   FROM read_parquet([{}], filename = ''our file'', hive_partitioning = false))',
            array_to_string(list_concat(
                [format(CASE WHEN lower(own.name) NOT IN as_text.names THEN '#{0} AS {1}'
                             WHEN own.type <> 'BLOB' THEN '#{0}::VARCHAR AS {1}'
                             ELSE 'coalesce(try(decode(#{0})), #{0}::VARCHAR) AS {1}'
                        END, place, sql_name(own.name))
                 FOR own, place IN own_columns],
                [format('folder_value("our file", {}) AS {}', sql_text(key), sql_name(key))
                 FOR key IN added_keys]
            ), ', '),
            array_to_string([sql_text(path) FOR path IN paths], ', ')
        ) AS scan
        FROM layouts, as_text
    )
    SELECT coalesce(list(scan ORDER BY first_file), []) FROM scans
$$)));
{% endcall %}

FROM query(CASE
    WHEN NOT getvariable('is_output')
        THEN error('out/ is not an output of divsub; run this in the folder that holds it')
    WHEN getvariable('scans') = []
        THEN $$ SELECT '' AS result_file, 0::BIGINT AS n, '' AS winner WHERE false $$
    ELSE array_to_string(getvariable('scans'), ' UNION ALL BY NAME ')
END)
