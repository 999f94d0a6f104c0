"""A loopback server whose answer to each POST comes from a function."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(answer):
    """`answer(body)` gives a status and a body, or None to cut the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if reply := answer(json.loads(self.rfile.read(int(self.headers["content-length"])))):
                status, body = reply
                data = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                self.send_header("content-type", "text/html" if data[:1] == b"<" else JSON)
                self.send_header("content-length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


JSON = "application/json"
