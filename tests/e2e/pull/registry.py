"""A registry on loopback that can stall, lie and ask for a login. tests/images has a real one."""

import contextlib
import http.server
import json
import threading
from pathlib import Path

from harness import PATIENCE
from harness.images import Layout

HOST = "localhost:5000"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        digest = self.path.rsplit("/", 1)[1]
        blob = registry.layout.blob(digest)
        registry.asked.append(digest)
        if registry.login not in (None, self.headers["Authorization"]):
            self.reply(401, b"", {"WWW-Authenticate": 'Basic realm="tests"'})
        elif digest == "":
            self.reply(200, b"{}")
        elif not blob.exists():
            error = {"errors": [{"code": "BLOB_UNKNOWN", "message": "not here \x1b[2J"}]}
            self.reply(404, json.dumps(error).encode(), {"Content-Type": "application/json"})
        elif "/manifests/" in self.path:
            kind = json.loads(blob.read_bytes())["mediaType"]
            self.reply(200, blob.read_bytes(), {"Content-Type": kind})
        else:
            registry.stalled.set()
            registry.open.wait(PATIENCE)
            self.reply(200, blob.read_bytes())

    def reply(self, status, body, headers={}):
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(directory):
    """Serves `.layout`. While `.open` is clear, a request for a blob sets `.stalled` and waits."""
    Path("/etc/containers/registries.conf").write_text(
        f'[[registry]]\nlocation = "{HOST}"\ninsecure = true\n')
    with http.server.ThreadingHTTPServer(("127.0.0.1", 5000), Handler) as registry:
        registry.layout, registry.asked, registry.login = Layout(directory), [], None
        registry.stalled, registry.open = threading.Event(), threading.Event()
        registry.open.set()
        threading.Thread(target=registry.serve_forever, args=(0.01,)).start()
        try:
            yield registry
        finally:
            registry.open.set()
            registry.shutdown()
