"""Run the app on Uvicorn until a signal stops it."""

import ipaddress
import signal
import socket

import uvicorn
from fastapi import FastAPI

from craft_sdk.errors import UsageError


def listen(host: str, port: int) -> socket.socket:
    """Our own socket, so that a failure is an ordinary error, and port 0 can be reported as the port that it became."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise UsageError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    # Connections inherit this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_local(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def run(app: FastAPI, listener: socket.socket, access_log: bool) -> None:
    """On SIGTERM, take no more connections, finish the requests under way, and return."""
    config = uvicorn.Config(app, log_level="info" if access_log else "warning", access_log=access_log, ws="none")
    server = uvicorn.Server(config)
    # Uvicorn raises the signal again when it has finished, which by default would make a clean stop look like a kill.
    signal.signal(signal.SIGTERM, server.handle_exit)
    server.run([listener])
