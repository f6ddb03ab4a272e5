"""A local stand-in for the model hub and other download sites."""

import hashlib
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(urlparse(self.path).path)
        server.asked.append(path)
        if server.fault == "silent":
            server.closing.wait()
            return
        content = self._listing(path) if "/tree/" in path else server.files.get(path)
        is_gated = server.fault == "gated"
        self.send_response(
            401 if is_gated or server.fault == "private" else 404 if content is None else 200
        )
        if content is None:
            self.send_header("X-Error-Code", "GatedRepo" if is_gated else "RepoNotFound")
        content = content or b""
        self.send_header("Content-Length", str(len(content)))
        self.send_header("X-Linked-ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.end_headers()
        faulty = {"cut": content[: len(content) // 2], "garbled": content[::-1]}
        self.wfile.write(faulty.get(server.fault, content))

    def _listing(self, path):
        prefix = path.removeprefix("/api").partition("/tree/")[0] + "/resolve/main/"
        entries = [
            {"type": "file", "path": name.removeprefix(prefix), "size": len(content), "oid": "0"}
            for name, content in self.server.files.items()
            if name.startswith(prefix)
        ]
        return json.dumps(entries).encode() if entries else None

    def log_message(self, *_):
        pass


@contextmanager
def mock_hub():
    """Serves `files` by path, and records what is `asked`.

    A `fault` is cut, garbled, silent, private or gated. Nothing listens at `closed_address`.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server.closed_address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        server.files, server.asked, server.fault = {}, [], None
        server.address = f"http://127.0.0.1:{server.server_port}"
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
