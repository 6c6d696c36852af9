"""A web server on loopback that serves one folder, counts what it sends, and can misbehave."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Authorization"]))
        if server.stalls:
            server.stopped.wait()
            return
        if server.answers:
            self.wfile.write(server.answers.pop(0))
            return
        path = server.folder / unquote(urlsplit(self.path).path).lstrip("/")
        if server.status or not path.is_file():
            self.send_error(server.status or 404)
            return
        size = path.stat().st_size
        start, stop = 0, size
        if server.has_ranges and self.headers["Range"]:
            first, last = self.headers["Range"][len("bytes=") :].split("-")
            start = int(first) if first else max(0, size - int(last))
            stop = int(last) + 1 if first and last else size
            if start >= size:
                self.send_error(416)
                return
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{size}")
        else:
            self.send_response(200)
        if server.has_lengths:
            self.send_header("Content-Length", stop - start)
        if server.has_etags:
            self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
        self.end_headers()
        with path.open("rb") as file, suppress(ConnectionError):
            file.seek(start)
            left = min(stop - start, server.cuts_after)
            while left and (chunk := file.read(min(left, 1 << 16))):
                server.bytes_sent += len(chunk)
                self.wfile.write(chunk)
                left -= len(chunk)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    has_ranges = has_etags = has_lengths = True
    stalls = False
    status = None
    cuts_after = float("inf")
    bytes_sent = 0

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.requests, self.stopped = folder, [], threading.Event()
        self.answers = []  # the bytes of the next responses, in place of the folder's files
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private_url = self.url.replace("//", "//me:SECRET@")

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()


@contextmanager
def serving(folder, monkeypatch):
    """Also gives the test a download cache of its own, at `.cache`."""
    with Server(folder) as server:
        server.cache = folder / "cache"
        monkeypatch.setenv("XDG_CACHE_HOME", str(server.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.stop()
