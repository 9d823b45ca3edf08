"""An application for gunicorn whose requests take 8 ms."""

import time
from wsgiref.types import StartResponse, WSGIEnvironment


def shop(_: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    time.sleep(0.008)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
