"""Runs a rebuild or a refresh from the client, which adds parallel connections, engines and progress reports.

The stages, their order and their parts are defined in sql/model/jobs/stages.sql.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Literal

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

from recsys.database import (
    Connection,
    connect,
    disable_idle_timeout,
    enable_disconnect_check,
    fetch_row,
    fetch_rows,
    set_safe_search_path,
)
from recsys.errors import InvalidArgumentError, NothingToDoError
from recsys.model.engines import EngineName, PairJob, load_engine
from recsys.parallel import map_in_parallel
from recsys.resources import load_queries
from recsys.results import Build, build_from_row
from recsys.schema.revision import require_current_schema
from recsys.tuning.stored import refresh_stale_embeddings

query = load_queries(__file__)

type ProgressCallback = Callable[[str, int, int], None]
"""Takes (stage, completed_count, part_count)."""

MAX_JOBS = 64


def run_build(
    kind: Literal["rebuild", "refresh"],
    conninfo: str,
    jobs: int | None = None,
    progress: ProgressCallback = lambda *_: None,
    *,
    force: bool = False,
    engine: EngineName = "sql",
    master: str | None = None,
) -> Build:
    """Syncs, and then runs a build of `kind` on up to `jobs` connections. Raises NothingToDoError if it is skipped.

    `force` publishes even a nearly empty model. `engine` runs the pairs stage, and `master` is its Spark cluster.
    """
    # The server's core count is unknown here, and the server has other work too.
    jobs = min(os.cpu_count() or 1, 4) if jobs is None else jobs
    if not 1 <= jobs <= MAX_JOBS:
        raise InvalidArgumentError(f"jobs must be from 1 to {MAX_JOBS}, got {jobs}.")
    run_engine = load_engine(engine, master)

    with connect(conninfo) as connection:
        require_current_schema(connection)
        # A sync error is raised only after the build, so that erasures still reach the model.
        sync_result = fetch_row(connection, query("try_sync"), is_full=kind == "rebuild")
        raise_sync_error = partial(fetch_row, connection, query("report_sync"), **sync_result._asdict())
        build_id, skip_reason = _run_query(connection, "begin_build", kind=kind, force=force, engine=engine)
        if build_id is None:
            raise_sync_error()
            raise NothingToDoError(skip_reason)

        notices: list[str] = []
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary or ""))
        try:
            while (step := _run_query(connection, "advance_stage", build_id=build_id, jobs=jobs)).stage:
                with _join_build(connection, build_id):
                    progress(step.stage, 0, step.part_count)
                    if step.stage == "pairs" and run_engine:
                        run_engine(_list_pair_jobs(connection, conninfo, build_id), partial(progress, step.stage))
                    else:
                        _run_parts(connection, conninfo, build_id, step, jobs, progress)
        except BaseException as error:
            _record_failure(conninfo, build_id, error)
            raise

        build = build_from_row(Build, _run_query(connection, "read_build", build_id=build_id), notices=tuple(notices))
        if build.kind == "rebuild":
            progress("vacuum", 0, 1)
            # The model is already published, and autovacuum finishes the work if statement_timeout cancels this.
            with suppress(psycopg.errors.QueryCanceled):
                connection.execute(query("vacuum_model"))
            refresh_stale_embeddings(connection)
        raise_sync_error()
    return build


rebuild = partial(run_build, "rebuild")
refresh = partial(run_build, "refresh")


def _run_parts(
    connection: Connection, conninfo: str, build_id: int, step: Any, jobs: int, progress: ProgressCallback
) -> None:
    """Runs the parts of `step`, a row of _advance_stage: one on `connection`, or several on `jobs` new connections."""
    if step.part_count == 1:
        fetch_row(connection, query("run_part"), build_id=build_id, part=1, part_count=1)
        return
    snapshot = fetch_row(connection, query("export_snapshot")).snapshot if step.shares_snapshot else None

    def run_part(worker: Connection, part: int) -> None:
        with _open_transaction(worker, snapshot):
            fetch_row(worker, query("run_part"), build_id=build_id, part=part, part_count=step.part_count)

    results = map_in_parallel(conninfo, min(jobs, step.part_count), run_part, range(1, step.part_count + 1))
    for completed_count, _ in enumerate(results, 1):
        progress(step.stage, completed_count, step.part_count)


def _list_pair_jobs(connection: Connection, conninfo: str, build_id: int) -> list[PairJob]:
    # Spark executors can't read this machine's ~/.pgpass.
    conninfo = make_conninfo(conninfo, password=connection.info.password or None)
    rows = fetch_rows(connection, query("list_pair_jobs"), build_id=build_id)
    return [build_from_row(PairJob, row, conninfo=conninfo, build_id=build_id) for row in rows]


def _record_failure(conninfo: str, build_id: int, error: BaseException) -> None:
    """Uses a new connection, since the build's own may be broken. If this fails too, the next build records it."""
    message, code = (error.diag.message_primary, error.sqlstate) if isinstance(error, psycopg.Error) else (None, None)
    message = message or str(error) or type(error).__name__
    with suppress(psycopg.Error), connect(conninfo) as connection:
        _run_query(connection, "fail_build", build_id=build_id, error=message, error_code=code)


@contextmanager
def _join_build(connection: Connection, build_id: int) -> Iterator[None]:
    """Holds the shared build lock. While idle, the transaction has no snapshot, so it does not delay vacuum."""
    with _open_transaction(connection):
        disable_idle_timeout(connection)
        fetch_row(connection, query("join_build"), build_id=build_id)
        yield


def _run_query(connection: Connection, name: str, **parameters: object) -> Any:
    with _open_transaction(connection):
        return fetch_row(connection, query(name), **parameters)


@contextmanager
def _open_transaction(connection: Connection, snapshot: str | None = None) -> Iterator[None]:
    with connection.transaction():
        if snapshot:
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            connection.execute(sql.SQL("SET TRANSACTION SNAPSHOT {}").format(snapshot))
        set_safe_search_path(connection)
        enable_disconnect_check(connection)
        yield
