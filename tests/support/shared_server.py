"""One keyed server for all the tests that only need to be its clients."""

import atexit
from contextlib import ExitStack
from functools import cache

from tests.support.server import Server

KEY = "key-for-the-sdk-tests-0123456789"


@cache
def server_url():
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(Server("--workers", "1", env={"KEEPSIGHT_API_KEYS": KEY})).url
