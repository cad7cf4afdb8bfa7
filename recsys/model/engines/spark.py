"""The pairs stage on a Spark cluster. Executors read and write PostgreSQL themselves; the driver sees no data.

The password is serialized into the tasks. As a Spark setting or a data source option it could reach the UI and logs.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import pyarrow as arrow
from py4j.protocol import Py4JError
from pyspark import SparkContext
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from recsys.errors import RecsysError
from recsys.model.engines import PairJob
from recsys.resources import SQL, load_queries

query = load_queries(__file__)

_CHUNK_SCHEMA = arrow.schema(
    {
        "buyer": arrow.int64(),
        "chunk": arrow.int64(),
        "weight": arrow.float64(),
        "first_index": arrow.int32(),
        "last_index": arrow.int32(),
        "products": arrow.list_(arrow.int32()),
        "interests": arrow.list_(arrow.float64()),
        "days": arrow.list_(arrow.int32()),
    }
)
_NORM_SCHEMA = arrow.schema(
    {"product_no": arrow.int32(), "norm": arrow.float64(), "occurrences": arrow.int32(), "list_length": arrow.int32()}
)
_PRODUCTS_PER_TASK = 100_000


@dataclass(frozen=True)
class SparkEngine:
    """An `Engine` that runs sql/spark/pair_items.sql on the cluster at `master`."""

    master: str

    def __call__(self, jobs: list[PairJob], progress: Callable[[int, int], None]) -> None:
        try:
            with self._open_session() as spark:
                for completed_count, job in enumerate(jobs, 1):
                    _run_pair_job(spark, job)
                    progress(completed_count, len(jobs))
        except (PySparkException, Py4JError) as error:
            raise RecsysError(f"Spark failed: {_extract_cause(error)}") from None

    @contextmanager
    def _open_session(self) -> Iterator[SparkSession]:
        with ExitStack() as stack:
            # A process has one Spark context. If the caller started it, leave it running and its settings unchanged.
            is_running = SparkContext._active_spark_context is not None
            session = SparkSession.builder.getOrCreate() if is_running else stack.enter_context(self._start_session())
            spark = session.newSession()
            # Pushes the per-product row_number() limit below the shuffle, however large max_buyers is.
            spark.conf.set("spark.sql.optimizer.windowGroupLimitThreshold", 999_999_999)
            yield spark

    def _start_session(self) -> SparkSession:
        if self.master.startswith("local"):
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        builder = SparkSession.builder.master(self.master).appName("recsys rebuild")
        return builder.config(map={"spark.log.level": "ERROR", "spark.ui.showConsoleProgress": False}).getOrCreate()


def _run_pair_job(spark: SparkSession, job: PairJob) -> None:
    product_ranges = [
        {"min_key": first, "max_key": first + _PRODUCTS_PER_TASK - 1}
        for first in range(0, job.max_product_no + 1, _PRODUCTS_PER_TASK)
    ]
    sql_parameters = job.settings | {name: job.get_limit(name) for name in ("pair_window", "max_buyers")}
    with (
        _create_cached_view(spark, job, "chunks", _CHUNK_SCHEMA, job.split_buyers()),
        _create_cached_view(spark, job, "norms", _NORM_SCHEMA, product_ranges),
    ):
        for scope in job.list_scopes:
            lists = spark.sql((SQL / "spark/pair_items.sql").read_text("utf-8"), sql_parameters | {"scope": scope})
            lists.mapInArrow(partial(_write_lists, job, scope), "product_no int").write.format("noop").mode(
                "append"
            ).save()


@contextmanager
def _create_cached_view(
    spark: SparkSession, job: PairJob, name: str, schema: arrow.Schema, ranges: list[dict[str, int]]
) -> Iterator[None]:
    tasks = spark.range(len(ranges), numPartitions=len(ranges))
    rows = tasks.mapInArrow(partial(_read_batches, job, name, schema, ranges), from_arrow_schema(schema))
    rows.persist().createOrReplaceTempView(name)
    try:
        yield
    finally:
        rows.unpersist()


def _read_batches(
    job: PairJob, name: str, schema: arrow.Schema, ranges: list[dict[str, int]], tasks: Iterable[arrow.RecordBatch]
) -> Iterator[arrow.RecordBatch]:
    """Nothing writes these tables during the stage, so every task and retry reads the same rows."""
    for index in (index for batch in tasks for index in batch["id"].to_pylist()):
        parameters = job.get_query_parameters(**ranges[index])
        with job.open_transaction() as connection:
            rows = connection.execute(query(f"read_{name}"), parameters, binary=True).fetchall()
        if rows:
            yield arrow.record_batch(list(zip(*rows, strict=True)), schema=schema)


def _write_lists(job: PairJob, scope: str, batches: Iterable[arrow.RecordBatch]) -> Iterator[arrow.RecordBatch]:
    for batch in batches:
        with job.open_transaction() as connection:
            rows = [row | {"scope": scope} for row in batch.to_pylist()]
            connection.cursor().executemany(query("insert_list"), rows)
        yield batch.select(["product_no"])


def _extract_cause(error: Exception) -> str:
    """Returns the end of the task's Python traceback, without the indented Python and Java stack frames."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
    return " ".join(lines[-2:])[:1000]
