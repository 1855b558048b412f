{#
  sync.sql as a model for dbt-duckdb. Copy it to models/results.sql, and run dbt in the folder that
  holds out/. It is not incremental, because a table that is added to keeps its first types.
#}
{{ config(materialized = 'table') }}

{% call set_sql_header(config) %}
SET VARIABLE files = (SELECT coalesce(list(file), []) FROM glob('out/results/**/*.parquet'));

CREATE OR REPLACE TEMP MACRO sql_text(text) AS '''' || replace(text, '''', '''''') || '''';
CREATE OR REPLACE TEMP MACRO sql_name(name) AS '"' || replace(name, '"', '""') || '"';
CREATE OR REPLACE TEMP MACRO unescaped(text) AS coalesce(try(url_decode(text)), text);
CREATE OR REPLACE TEMP MACRO folder_value(path, key) AS unescaped(
    nullif(regexp_extract(path, '.*/\Q' || key || '\E=([^/]*)/', 1), '__HIVE_DEFAULT_PARTITION__')
);

-- Write the query from the footers. DuckDB refuses an empty list of files, so test for that first.
SET VARIABLE scans = (FROM query(if(getvariable('files') = [], 'SELECT []', $$
    WITH chunks AS (
        SELECT file_name, path_in_schema AS leaf, type, type IN ('FLOAT', 'DOUBLE') AS is_float,
               if(leaf IN (SELECT name FROM parquet_schema(getvariable('files'))),
                  leaf, split_part(leaf, ', ', 1)) AS column_name,
               if(is_float OR stats_null_count = num_values, 0,
                  coalesce(greatest(length(stats_min_value), length(stats_max_value)), 99)) AS digits
        FROM parquet_metadata(getvariable('files'))
    ),
    -- Beside another file's floats, DuckDB would round long numbers. Such a column becomes text.
    would_round AS (
        SELECT lower(min(column_name)) FROM chunks GROUP BY lower(leaf)
        HAVING bool_or(is_float) AND max(digits) > if(bool_or(type = 'FLOAT'), 6, 15)
    ),
    files AS (
        SELECT file_name, list_sort(list(DISTINCT [leaf, type])) AS layout,
               list(DISTINCT lower(column_name)) AS own_columns,
               list(DISTINCT sql_name(column_name))
                   FILTER (lower(column_name) IN (FROM would_round)) AS as_text,
               regexp_extract_all(file_name, '/([\pL\pN_][\pL\pN_ .-]*)=', 1) AS keys
        FROM chunks GROUP BY file_name
    ),
    -- Files that are alike are read together. A file's own column wins over a folder's key.
    scans AS (
        SELECT min(file_name) AS first_file, format(
            'FROM (SELECT "our file" AS result_file, * EXCLUDE ("our file", {}), {}
                   FROM read_parquet([{}], filename = ''our file'',
                                     union_by_name = true, hive_partitioning = false))',
            coalesce(array_to_string(any_value(as_text), ', '), ''),
            array_to_string(list_concat(
                [format('{0}::VARCHAR AS {0}', name) FOR name IN list_sort(any_value(as_text))],
                [format('folder_value("our file", {}) AS {}', sql_text(key), sql_name(key))
                 FOR key IN list_sort(list_distinct(keys))
                 IF lower(key) NOT IN any_value(own_columns)]
            ), ', '),
            string_agg(sql_text(file_name), ', ' ORDER BY file_name)
        ) AS scan
        FROM files GROUP BY layout, keys
    )
    SELECT coalesce(list(scan ORDER BY first_file), []) FROM scans
$$)));
{% endcall %}

FROM query(if(
    getvariable('scans') = [],
    $$ SELECT '' AS result_file, 0::BIGINT AS n, '' AS winner WHERE false $$,
    array_to_string(getvariable('scans'), ' UNION ALL BY NAME ')
))
