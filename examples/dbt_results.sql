{#
  sync.sql as an incremental model for dbt-duckdb. Copy it to models/results.sql, and run dbt in the
  folder that holds out/. Each row carries the file and the version that it came from.
#}
{{ config(
    materialized = 'incremental',
    incremental_strategy = 'append',
    on_schema_change = 'append_new_columns',
    post_hook = "DELETE FROM {{ this }} WHERE result_version NOT IN (SELECT result_version FROM current_versions)"
) }}

{% set changed = [] %}
{% if execute %}
    {% set has_results = run_query("FROM glob('out/results/**/*.parquet') LIMIT 1") | length > 0 %}
    {% set versions %}
        CREATE OR REPLACE TEMP TABLE current_versions AS
        {% if has_results %}
            SELECT file_name AS result_file,
                   concat_ws(' ', file_name, decode(value) ->> 'data_hash', decode(value) ->> 'written_at')
                       AS result_version
            FROM parquet_kv_metadata('out/results/**/*.parquet') WHERE key = 'divsub'
        {% else %}
            SELECT '' AS result_file, '' AS result_version LIMIT 0
        {% endif %};
        SET VARIABLE changed_files = (
            SELECT list(result_file) FROM current_versions
            {% if is_incremental() %} ANTI JOIN {{ this }} USING (result_version) {% endif %}
        );
        SELECT unnest(getvariable('changed_files'))
    {% endset %}
    {% set changed = run_query(versions) %}
{% endif %}

{% if changed | length > 0 %}
    FROM read_parquet(getvariable('changed_files'), filename = 'result_file',
                      union_by_name = true, hive_partitioning = false)
    JOIN current_versions USING (result_file)
{% else %}
    SELECT 0::BIGINT AS n, '' AS winner, '' AS result_file, '' AS result_version LIMIT 0
{% endif %}
