"""The pairs stage on this machine's cores: binary COPY out, a compiled loop, and binary COPY back."""

import os
import struct
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from recsys.database import fetch_row
from recsys.model.engines import PairJob
from recsys.model.engines.pair_loop import Array, Chunks, Config, Products, compute_lists, find_samples
from recsys.resources import load_queries

query = load_queries(__file__)

_ARRAY_HEADER = struct.Struct(">5i")  # Dimensions, has NULLs, element type, length, first subscript.
_LIST_TYPE_OIDS = (23, 700, 23)  # int4 neighbours, float4 scores and int4 shared_customers.
_CHUNK_DTYPES = ("i8", "f8", "i4", "i4", "i4", "i4", "i4", "i4", "f8", "i4")  # The columns of copy_packed_chunks.
_SAMPLES_PER_TASK = 100_000


def run_native_engine(jobs: list[PairJob], progress: Callable[[int, int], None]) -> None:
    """Runs `jobs` in turn, and calls `progress` after each."""
    for completed_count, job in enumerate(jobs, 1):
        _run_pair_job(job)
        progress(completed_count, len(jobs))


def _run_pair_job(job: PairJob) -> None:
    config = Config(
        pair_window=job.get_limit("pair_window"),
        min_shared=job.settings["min_shared"],
        asymmetry=float(job.settings["asymmetry"]),
        shrinkage=float(job.settings["shrinkage"]),
        shared_dislikes=job.settings["shared_dislikes"],
        is_next=False,
    )
    products, chunks = _read_products(job), _read_chunks(job)
    samples = find_samples(chunks, job.max_product_no + 1, job.get_limit("max_buyers"))
    task_starts = np.searchsorted(samples.starts, range(0, samples.starts[-1], _SAMPLES_PER_TASK))
    bounds = np.unique(np.r_[task_starts, job.max_product_no + 1])
    configs = {scope: config._replace(is_next=scope == "next") for scope in job.list_scopes}
    executor = ThreadPoolExecutor(os.cpu_count())
    try:
        tasks = [
            (scope, executor.submit(compute_lists, first, end, chunks, samples, products, configs[scope]))
            for scope in job.list_scopes
            for first, end in pairwise(bounds)
        ]
        with job.open_transaction() as connection, connection.cursor().copy(query("copy_lists")) as copy:
            copy.set_types(["text", "int4", "bytea", "bytea", "bytea"])
            while tasks:
                scope, future = tasks.pop(0)  # Popped, so that each result is freed once it is written.
                for row in _encode_lists(*future.result()):
                    copy.write_row([scope, *row])
    finally:
        executor.shutdown(cancel_futures=True)


def _read_products(job: PairJob) -> Products:
    with job.open_transaction() as connection:
        row = fetch_row(connection, query("read_packed_norms"), **job.get_query_parameters())
    columns = map(_decode_array, row, ("f8", "i4", "i4"), strict=True)
    return Products(*(np.insert(column, 0, 0) for column in columns))  # Product numbers start at 1.


def _read_chunks(job: PairJob) -> Chunks:
    def read_range(key_range: dict[str, int]) -> list[Array]:
        statement, parameters = query("copy_packed_chunks"), job.get_query_parameters(**key_range)
        with job.open_transaction() as connection, connection.cursor().copy(statement, parameters) as copy:
            [row] = copy.rows()
        return list(map(_decode_array, row, _CHUNK_DTYPES, [_ARRAY_HEADER.size] * 7 + [0] * 3, strict=True))

    with ThreadPoolExecutor(2) as readers:
        columns = map(np.concatenate, zip(*readers.map(read_range, job.split_buyers()), strict=True))
        buyers, weights, firsts, lasts, sizes, has_interests, has_days, products, interests, days = columns
    starts = np.r_[0, np.cumsum(sizes)]
    interest_starts = np.where(has_interests, np.cumsum(sizes * has_interests) - sizes, -1)
    day_starts = np.where(has_days, np.cumsum(sizes * has_days) - sizes, -1)
    return Chunks(buyers, weights, firsts, lasts, starts, products, interest_starts, interests, day_starts, days)


def _decode_array(data: bytes | None, dtype: str, header_size: int = _ARRAY_HEADER.size) -> Array:
    """Decodes PostgreSQL's binary array format, in which each element follows its length."""
    elements = (data or b"")[header_size:]
    return np.frombuffer(elements, [("length", ">i4"), ("value", f">{dtype}")])["value"].astype(dtype)


def _encode_lists(product_nos: Array, sizes: Array, *columns: Array) -> Iterator[list[int | bytes]]:
    """Yields each product's number, and its slice of each of `columns` as a binary array."""
    encoded = [np.c_[np.full(len(column), 4), column.view("i4")].astype(">i4").tobytes() for column in columns]
    end = 0
    for product_no, size in zip(product_nos.tolist(), sizes.tolist(), strict=True):
        start, end = end, end + 8 * size
        typed_columns = zip(_LIST_TYPE_OIDS, encoded, strict=True)
        yield [product_no, *(_ARRAY_HEADER.pack(1, 0, oid, size, 1) + data[start:end] for oid, data in typed_columns)]
