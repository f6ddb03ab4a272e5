"""A local stand-in for the hub, with its commits and tags, and for other download sites."""

import hashlib
import json
import re
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

_FILE = re.compile(r"/((?:datasets/)?[^/]+/[^/]+)/resolve/([^/]+)/(.+)")
_API = re.compile(r"/api/(datasets/[^/]+/[^/]+)/(?:tree|revision)/([^/]+)")


def _ids(name, content):
    """Git's id of the file, and if it is of a large kind, the SHA-256 that LFS keeps it by."""
    git_id = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    is_small = name.endswith((".json", ".jsonl", ".md"))
    return git_id, None if is_small else hashlib.sha256(content).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, urlparse(self.path).path
        server.asked.append(unquote(path))
        if server.fault == "silent":
            server.closing.wait()
            return
        status, headers, content = self._answer(path)
        if status == 200 and (start := re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")):
            server.resumed_at.append(int(start[1]))
            headers["Content-Range"] = f"bytes {start[1]}-{len(content) - 1}/{len(content)}"
            status, content = 206, content[int(start[1]) :]
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        if status < 300 and not _API.match(path):
            server.sent.append(unquote(path).rpartition("/")[2])
            fault = server.fault or ("cut" if server.takes_turn("cut") else None)
            faulty = {"cut": content[: len(content) // 2], "garbled": content[::-1]}
            content = faulty.get(fault, content)
        with suppress(ConnectionError):
            self.wfile.write(content)

    do_HEAD = do_GET

    def _answer(self, path):
        server = self.server
        if server.takes_turn(f"429 {self.command}"):
            return 429, {"Retry-After": 0}, b""
        if server.fault in ("private", "gated"):
            return 401, {"X-Error-Code": "GatedRepo"} if server.fault == "gated" else {}, b""
        if refs := server.refs.get(path.removeprefix("/api/").removesuffix("/refs")):
            tags = [{"name": ref, "ref": ref, "targetCommit": at} for ref, at in refs.items()]
            return 200, {}, json.dumps({"branches": [], "converts": [], "tags": tags}).encode()
        if not (match := _FILE.fullmatch(path) or _API.match(path)):
            content = server.files.get(unquote(path))
            return (404, {}, b"") if content is None else (200, {}, content)
        repository, revision, *name = map(unquote, match.groups())
        if repository not in server.refs:
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        commit = server.refs[repository].get(revision, revision)
        if (files := server.commits.get(commit)) is None:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        if not name and "/revision/" in path:
            return 200, {}, json.dumps({"id": repository, "sha": commit}).encode()
        if not name:
            return 200, {}, json.dumps([_entry(*file) for file in files.items()]).encode()
        if (content := files.get(name[0])) is None:
            return 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}, b""
        git_id, sha256 = _ids(name[0], content)
        headers = {"X-Repo-Commit": commit, "ETag": f'"{git_id}"'}
        return 200, headers | ({"X-Linked-ETag": f'"{sha256}"'} if sha256 else {}), content

    def log_message(self, *_):
        pass


def _entry(name, content):
    git_id, sha256 = _ids(name, content)
    large = {"lfs": {"oid": sha256, "size": len(content), "pointerSize": 130}} if sha256 else {}
    return {"type": "file", "path": name, "size": len(content), "oid": git_id, **large}


class _Server(ThreadingHTTPServer):
    """`files` are other sites' by path. It records what is `asked`, `sent` and `resumed_at`.

    A `fault` lasts: cut, garbled, silent, private or gated. Each of `mishaps` happens once, in
    order: cut, "429 HEAD" or "429 GET". Nothing listens at `closed_address`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files, self.refs, self.commits = {}, {}, {}
        self.asked, self.sent, self.resumed_at = [], [], []
        self.fault, self.mishaps = None, []
        self.closing = threading.Event()

    def push(self, repository, files, *refs):
        """A commit of just these files, on `main` unless other branches or tags are named."""
        commit = hashlib.sha1(b"%d" % len(self.commits)).hexdigest()
        self.commits[commit] = dict(files)
        self.refs.setdefault(repository, {}).update(dict.fromkeys(refs or ["main"], commit))
        return commit

    def takes_turn(self, mishap):
        return self.mishaps[:1] == [mishap] and self.mishaps.pop(0)


@contextmanager
def mock_hub():
    with _Server() as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server.closed_address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
