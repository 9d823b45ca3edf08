"""Clients of services on loopback. Each keeps its connection, where the server lets it."""

import http.client
import socket

import psycopg2  # type: ignore[import]
import pymysql  # type: ignore[import]

from score.run import Client, Request
from servers import LOOPBACK


def web(port: int, path: str = "/") -> Client:
    def connect() -> Request:
        connection = http.client.HTTPConnection(LOOPBACK, port)

        def request() -> None:
            connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
            response = connection.getresponse()
            response.read()
            if response.status != 200:
                raise RuntimeError(f"status {response.status}")

        return request

    return connect


def lines(port: int, question: bytes, last_line: bytes) -> Client:
    """For Redis and memcached. The answer's last line starts with `last_line`."""

    def connect() -> Request:
        connection = socket.create_connection((LOOPBACK, port))
        answers = connection.makefile("rb")

        def request() -> None:
            connection.sendall(question + b"\r\n")
            if not any(line.startswith(last_line) for line in answers):
                raise RuntimeError("the connection was closed")

        return request

    return connect


def postgres(port: int, statement: str) -> Client:
    def connect() -> Request:
        connection = psycopg2.connect(host=LOOPBACK, port=port, user="postgres")
        connection.autocommit = True
        return lambda: connection.cursor().execute(statement)

    return connect


def mariadb(port: int, *statements: str) -> Client:
    def connect() -> Request:
        connection = pymysql.connect(host=LOOPBACK, port=port, autocommit=True)
        return lambda: [connection.cursor().execute(statement) for statement in statements]

    return connect
