"""Tests the testcontainers fixture without Docker: a mock Docker API reports the port of a real server."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer
from threading import Thread

import pytest

from tests.support.cluster import start_cluster
from tests.support.docs import ROOT

pytestmark = pytest.mark.slow


@contextmanager
def start_mock_docker(path, port):
    """Serves the Docker API on the socket `path`, and yields the list of container creation requests."""
    create_requests, ports = [], {"5432/tcp": [{"HostIp": "127.0.0.1", "HostPort": str(port)}]}
    # One response body has the fields of every endpoint that testcontainers calls.
    response = {"ApiVersion": "1.45", "Id": "one", "ExitCode": 0, "State": {"Status": "running"}}
    response = json.dumps(response | {"NetworkSettings": {"Ports": ports}, "Config": {}}).encode()

    class Handler(BaseHTTPRequestHandler):
        def handle_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "/containers/create" in self.path:
                create_requests.append(json.loads(body))
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(b"" if self.path.endswith("/start") else response)

        do_GET = do_POST = do_DELETE = handle_request  # noqa: N815

    with ThreadingUnixStreamServer(str(path), Handler) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield create_requests
        finally:
            server.shutdown()


def test_server_fixture_uses_testcontainers_without_warnings(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (tmp_path / "docker").symlink_to("/bin/true")
    with (
        start_cluster("listen_addresses = '127.0.0.1'", port=port, install=False) as server,
        start_mock_docker(path := server.directory / "docker.sock", port) as create_requests,
    ):
        with server.open_database() as admin:
            admin.execute("CREATE ROLE test LOGIN SUPERUSER")
            admin.execute("CREATE DATABASE test")
        environment = os.environ | {
            "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
            "DOCKER_HOST": f"unix://{path}",
            "RECSYS_LOCAL_POSTGRES": "18",
            "RECSYS_TEST_DATABASE_URL": "",
            "TESTCONTAINERS_RYUK_DISABLED": "true",
            "TESTCONTAINERS_CONNECTION_MODE": "docker_host",
            "TESTCONTAINERS_HOST_OVERRIDE": "127.0.0.1",
        }
        tests = ["tests/integration/catalog/test_variants.py", "tests/integration/client/test_repository.py"]
        subprocess.run([sys.executable, "-m", "pytest", "-q", *tests], cwd=ROOT, env=environment, check=True)
    assert [container["Image"] for container in create_requests] == ["postgres:18"]
