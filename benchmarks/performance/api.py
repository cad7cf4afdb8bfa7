"""Latency of the JSON API with 1 and 32 clients and during a rebuild, against direct SQL and an empty route."""

import asyncio
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from statistics import median

import psycopg
from fastapi import FastAPI

from benchmarks.performance.serving import sample_customers
from benchmarks.support.datasets import load_dataset
from benchmarks.support.harness import RECSYS, measure_rebuild, parse_arguments, start_temporary_server
from recsys.database import connect

CLIENT_COUNT = 32
TOKEN = "benchmark"
empty_app = FastAPI()


@empty_app.get("/api/v1/recommend")
async def get_empty_list():
    return []


@contextmanager
def start_http_server(*command):
    """Runs `command`, and yields the port that it prints."""
    environment = os.environ | {"RECSYS_TOKEN": TOKEN}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield next(int(match[1]) for line in process.stdout if (match := re.search(r"127\.0\.0\.1:(\d+)", line)))
        finally:
            process.terminate()


async def open_http_client(port):
    """Returns (send_request, close) over a raw socket: an HTTP library would use as much CPU as the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def send_request(customer_id):
        request = f"GET /api/v1/recommend?customer_id={customer_id} HTTP/1.1\r\nHost: localhost\r\n"
        writer.write(f"{request}Authorization: Bearer {TOKEN}\r\n\r\n".encode())
        headers = (await reader.readuntil(b"\r\n\r\n")).decode()
        await reader.readexactly(int(re.search(r"content-length: (\d+)", headers)[1]))
        return int(headers.split()[1])

    return send_request, writer.close


async def open_sql_client(conninfo):
    """Returns (send_request, close) over a database connection."""
    connection = await psycopg.AsyncConnection.connect(conninfo, autocommit=True)

    async def send_request(customer_id):
        await (await connection.execute("SELECT * FROM recsys.recommend(%s::text)", [customer_id])).fetchall()
        return 200

    return send_request, connection.pgconn.finish


async def run_load_test(open_client, customer_ids, seconds, client_count):
    """Returns the median latency in ms, and the count of each status code."""
    latencies_ms, status_counts, deadline = [], Counter(), time.monotonic() + seconds

    async def run_client(seed):
        send_request, close = await open_client()
        rng = random.Random(seed)
        while (started_at := time.monotonic()) < deadline:
            status_counts[await send_request(rng.choice(customer_ids))] += 1
            latencies_ms.append(1000 * (time.monotonic() - started_at))
        close()

    await asyncio.gather(*map(run_client, range(client_count)))
    return median(latencies_ms), dict(status_counts)


def compare_targets(targets, customer_ids, client_count):
    latency_ms = {
        name: asyncio.run(run_load_test(open_client, customer_ids, 10, client_count))[0]
        for name, open_client in targets.items()
    }
    summary = ", ".join(f"{name} {value:.1f} ms" for name, value in latency_ms.items())
    ratio = latency_ms["API"] / (latency_ms["SQL"] + latency_ms["empty route"])
    print(f"{client_count} clients: {summary}; ratio {ratio:.2f}", flush=True)


def main():
    options = parse_arguments(__doc__, seconds=60)
    with (
        start_temporary_server() as temp_directory,
        load_dataset("retail", options.data_directory, temp_directory) as conninfo,
    ):
        measure_rebuild(conninfo, "native")
        with connect(conninfo) as connection:
            customer_ids = sample_customers(connection)
        uvicorn = [sys.executable, "-m", "uvicorn", "--port=0", "--no-access-log"]
        with (
            start_http_server(*RECSYS, "--db", conninfo, "serve", "--port=0") as api_port,
            start_http_server(*uvicorn, f"{__spec__.name}:empty_app") as empty_port,
        ):
            targets = {
                "API": partial(open_http_client, api_port),
                "SQL": partial(open_sql_client, conninfo),
                "empty route": partial(open_http_client, empty_port),
            }
            for client_count in (1, CLIENT_COUNT):
                compare_targets(targets, customer_ids, client_count)

            with subprocess.Popen([*RECSYS, "--db", conninfo, "rebuild", "--engine=native"]) as rebuild:
                load_test = run_load_test(targets["API"], customer_ids, options.seconds, CLIENT_COUNT)
                median_ms, statuses = asyncio.run(load_test)
                print(f"During a rebuild (exit code {rebuild.poll()}): median {median_ms:.1f} ms; statuses {statuses}")


if __name__ == "__main__":
    main()
