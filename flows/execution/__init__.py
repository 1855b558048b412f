"""How work is run: on threads and in helper processes. `tracking` adds Prefect and Dask."""
