"""Serve a classifier over HTTP, on this machine alone.

    python examples/serve.py resnet18.int8.safetensors 8000
    curl --data-binary @cat.jpg localhost:8000

Any other server takes the same two calls: `load` once, and `classify` from any thread.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bittrue

if len(sys.argv) != 3:
    sys.exit(__doc__)
model = bittrue.load(sys.argv[1])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        photo = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            self.answer(200, [each._asdict() for each in model.classify([photo], top=3)[0]])
        except bittrue.Error as error:
            self.answer(400, {"error": str(error)})

    def answer(self, status: int, content: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode() + b"\n")


with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler) as server:
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
