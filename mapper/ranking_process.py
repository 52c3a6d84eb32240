"""A second process for work that would make a web process large, or keep its threads waiting."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import django
from django.db import close_old_connections

T = TypeVar("T")


class RankingProcess:
    """It starts on first use, takes one call at a time, and ends when its parent does."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._line: Connection | None = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        with self._turn:
            if self._line is None or self._line.poll():  # Between calls, only its end makes the line readable.
                self._line, theirs = get_context("spawn").Pipe()
                get_context("spawn").Process(target=_serve, args=(theirs,), daemon=True).start()
                theirs.close()
            self._line.send((function, arguments))
            result, error = self._line.recv()
        if error:
            raise error
        return result


def _serve(line: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    django.setup()
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = line.recv()
            close_old_connections()
            outcome: tuple[Any, Exception | None]
            try:
                outcome = (function(*arguments), None)
            except Exception as error:
                outcome = (None, error)
            line.send(outcome)
