"""An OpenAI-compatible endpoint on loopback, with scripted answers and errors."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple


class HttpReply(NamedTuple):
    status: int
    body: Any
    headers: tuple = ()


HANG, KEEP_ALIVE = object(), object()  # Send nothing; send only blank lines.


def make_error(status, message, code=None, headers=()):
    return HttpReply(status, {"error": {"message": message, "code": code, "type": code}}, headers)


def make_completion(content, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return HttpReply(200, {"choices": [choice], "usage": {"prompt_tokens": 30, "completion_tokens": 5}})


class MockEndpoint(ThreadingHTTPServer):
    """`respond(text, body)` returns an answer, an `HttpReply`, `HANG` or `KEEP_ALIVE`."""

    request_queue_size = 64

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.url = respond, f"http://127.0.0.1:{self.server_port}/v1"
        self.bodies, self.authorizations = [], []
        self.lock, self.closing = threading.Lock(), threading.Event()

    @property
    def texts(self):
        return [body["messages"][-1]["content"] for body in self.bodies]

    @property
    def flags(self):
        return ["--llm", "mock", "--llm-url", self.url]

    @property
    def keywords(self):
        return {"llm": "mock", "llm_url": self.url}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.bodies.append(body)
            server.authorizations.append(self.headers["Authorization"])
            reply = server.respond(body["messages"][-1]["content"], body)
        with suppress(OSError):  # The client may have gone.
            self._send_reply(make_completion(reply) if isinstance(reply, str) else reply)

    def _send_reply(self, reply):
        if reply is HANG:
            self.server.closing.wait()
        elif reply is KEEP_ALIVE:
            self.send_response(200)
            self.end_headers()
            while not self.server.closing.wait(0.05):
                self.wfile.write(b"\n")
        else:
            data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
            self.send_response(reply.status)
            for header in (
                ("Content-Type", "application/json"),
                ("Content-Length", len(data)),
                *reply.headers,
            ):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextmanager
def serve_mock_endpoint(respond):
    with MockEndpoint(respond) as server:
        assert server.server_address[0] == "127.0.0.1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def isolate_environment(monkeypatch, cache_directory):
    """Keep a test from the developer's own endpoint, key and cache."""
    for name in ("BASE_URL", "API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.delenv(f"OPENAI_{name}", raising=False)
    for name in ("TIMEOUT", "CONCURRENCY", "PARAMETERS"):
        monkeypatch.delenv(f"WENLEI_LLM_{name}", raising=False)
    monkeypatch.setenv("WENLEI_CACHE_DIR", str(cache_directory))
