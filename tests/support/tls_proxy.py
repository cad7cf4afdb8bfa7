"""A reverse proxy on the loopback interface that terminates TLS, as nginx would."""

import ssl
import subprocess
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def start_tls_proxy(port):
    """Yields an https URL that forwards to the local HTTP server on `port`."""

    class ProxyHandler(BaseHTTPRequestHandler):
        def handle_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = dict(self.headers) | {"Host": f"127.0.0.1:{port}", "X-Forwarded-Proto": "https"}
            with closing(HTTPConnection("127.0.0.1", port)) as upstream:
                upstream.request(self.command, self.path, body, headers)
                response = upstream.getresponse()
                self.send_response_only(response.status)
                for header in response.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(response.read())

        do_GET = do_POST = handle_request  # noqa: N815

    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(command.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
