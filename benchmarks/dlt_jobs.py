"""`dlt_jobs.py JOB ARGUMENT...` does a load with dlt at its quickest settings, in dlt's own environment."""

# mypy: disable-error-code="import-not-found"

import sys

import dlt


def _run(source: object, destination: object, file_format: str) -> None:
    pipeline = dlt.pipeline("peer", pipelines_dir="dlt", destination=destination, dataset_name="peer")
    pipeline.run(source, loader_file_format=file_format)


def extract(address: str, lake: str) -> None:
    from dlt.sources.sql_database import sql_table

    table = sql_table(
        address.replace("postgresql:", "postgresql+psycopg2:"),
        "orders",
        backend="connectorx",
        backend_kwargs={"conn": address, "return_type": "arrow_stream"},
        chunk_size=50_000,
        reflection_level="full_with_precision",
    )
    _run(table, dlt.destinations.filesystem(lake), "parquet")


def merge(address: str, file: str) -> None:
    from pyarrow.parquet import ParquetFile

    batches = ParquetFile(file, pre_buffer=False, buffer_size=1 << 20).iter_batches(20_000)
    rows = dlt.resource(batches, name="orders", primary_key="id", write_disposition="merge")
    _run(rows, dlt.destinations.postgres(address), "parquet")


def rest(url: str, lake: str) -> None:
    from dlt.sources.rest_api import rest_api_source

    client = {"base_url": url, "paginator": {"type": "json_link", "next_url_path": "next"}}
    orders = {"name": "orders", "endpoint": {"path": "0", "data_selector": "items"}, "max_table_nesting": 0}
    _run(
        rest_api_source({"client": client, "resources": [orders]}), dlt.destinations.filesystem(lake), "jsonl"
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
