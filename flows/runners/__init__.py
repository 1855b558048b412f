"""Where the stages are carried out: in this process, as Prefect tasks, or on Dask."""
