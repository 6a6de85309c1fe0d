"""A stand-in for the Hugging Face hub."""

import hashlib
import http.server
import threading
from contextlib import contextmanager


@contextmanager
def serve_hub(repository, directory):
    """Serve the files of `directory` as `repository`, and yield the endpoint."""

    class HubHandler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            name, _, file = self.path.partition("/resolve/main/")
            data = (directory / file).read_bytes() if name == f"/{repository}" else b""
            self.send_response(200 if data else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha1(data).hexdigest())
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
