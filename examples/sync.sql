-- Make the table `results` equal to out/results, reading only the files that have changed.
-- Run it with DuckDB, in the folder that holds out/:
--
--     duckdb warehouse.db < examples/sync.sql
--
-- `results` has every column of every result, and `result_file`. `result_versions` records which
-- version of each file it holds. If a run moves a file away meanwhile, the sync fails and changes
-- nothing; the next one catches up.

BEGIN;

CREATE TABLE IF NOT EXISTS result_versions (result_file VARCHAR, data_hash VARCHAR, written_at VARCHAR);
CREATE TABLE IF NOT EXISTS results (n BIGINT, winner VARCHAR, result_file VARCHAR);

-- DuckDB refuses an empty list of files, so each query that reads files is chosen as text.
SET VARIABLE all_files = (SELECT list(file) FROM glob('out/results/**/*.parquet'));

-- The versions are read before the rows. A file that is replaced in between is then recorded under
-- its older version, and is read again next time.
CREATE OR REPLACE TEMP TABLE current_versions AS FROM query(
    CASE WHEN getvariable('all_files') IS NULL THEN 'FROM result_versions LIMIT 0'
    ELSE $$
        SELECT file_name AS result_file,
               decode(value) ->> 'data_hash' AS data_hash,
               decode(value) ->> 'written_at' AS written_at
        FROM parquet_kv_metadata(getvariable('all_files'))
        WHERE key = 'divsub'
    $$ END
);

CREATE OR REPLACE TEMP TABLE unchanged AS FROM current_versions INTERSECT FROM result_versions;

SET VARIABLE changed_files = (
    SELECT list(result_file) FROM (FROM current_versions EXCEPT FROM unchanged)
);
SET VARIABLE has_unchanged = (SELECT count(*) > 0 FROM unchanged);

-- The table is made again, and not inserted into, so that new columns arrive too.
CREATE OR REPLACE TABLE results AS FROM query(concat_ws(' UNION ALL BY NAME ',
    CASE WHEN getvariable('has_unchanged') OR getvariable('changed_files') IS NULL THEN $$
        FROM results WHERE result_file IN (SELECT result_file FROM unchanged)
    $$ END,
    CASE WHEN getvariable('changed_files') IS NOT NULL THEN $$
        FROM read_parquet(getvariable('changed_files'), filename = 'result_file',
                          union_by_name = true, hive_partitioning = false)
    $$ END
));

CREATE OR REPLACE TABLE result_versions AS FROM current_versions;

COMMIT;
