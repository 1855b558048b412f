"""All that imports Prefect: tasks, Dask, alerts, the embedded server and its database."""
