"""A worker from start to stop."""

import asyncio
import contextlib
import gc
import logging
import os
import secrets
import signal
import socket
import sys
import time
from collections.abc import Callable, Coroutine
from typing import Any

from keepsight_cluster.directory import Directory
from keepsight_cluster.network import authority
from keepsight_cluster.records import WorkerInfo
from keepsight_cluster.settings import WorkerSettings
from keepsight_cluster.tasks import spawn
from keepsight_proto.errors import KeepsightError
from keepsight_tracking import catalogue, use_one_thread
from keepsight_worker import metrics
from keepsight_worker.backstage import Backstage
from keepsight_worker.door import Door
from keepsight_worker.host import Host
from keepsight_worker.moving import Mover
from keepsight_worker.offer import Offer
from keepsight_worker.upkeep import Upkeep
from keepsight_worker.visitor import Visitor

log = logging.getLogger(__name__)

_SWITCH_INTERVAL_S = 0.001  # a frame gives up the interpreter's lock at each kernel, and must get it back soon
_FAREWELL_S = 0.05
_RETIRE_TIMEOUT_S = 1.0


async def run_worker(
    settings: WorkerSettings,
    listener: socket.socket,
    advertise: str,
    secret: str,
    open_directory: Callable[[], Coroutine[None, None, Directory]],
) -> None:
    """Serve on `listener` until SIGTERM or SIGINT, then drain."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    backstage = Backstage()
    directory = await backstage.run(open_directory())
    use_one_thread()
    offer = Offer.of(settings)
    identity = WorkerInfo(
        id=f"w-{secrets.token_hex(6)}",
        host=advertise,
        port=listener.getsockname()[1],
        ticket=secrets.token_urlsafe(24),
        pid=os.getpid(),
        started_at=time.time(),
        max_sessions=settings.max_sessions,
        cost_ms=offer.cost_ms,
        device=offer.device,
        accelerated=offer.accelerated,
    )
    metrics.MAX_SESSIONS.set(settings.max_sessions)
    host = Host(identity, settings, directory, backstage)
    door, upkeep, mover = Door(host, secret, catalogue.describe()), Upkeep(host), Mover(host, secret)
    server = await loop.create_server(lambda: Visitor(door), sock=listener, backlog=2048)

    stopping: asyncio.Future[Any] = asyncio.ensure_future(stop.wait())
    warming: asyncio.Future[Any] = asyncio.gather(*map(host.warmup.ready, offer.first))
    await asyncio.wait([stopping, warming], return_when="FIRST_COMPLETED")
    if stop.is_set():
        return
    gc.freeze()  # the libraries' objects live for ever, and sweeping them would stall a frame
    door.warm = True
    duties: list[asyncio.Future[Any]] = [
        backstage.run(upkeep.hold_lease()),
        spawn(upkeep.tend()),
        spawn(mover.rebalance()),
    ]
    log.info("Ready", extra={"worker": identity.id, "address": authority(identity.host, identity.port)})
    await asyncio.wait([stopping, *duties], return_when="FIRST_COMPLETED")

    await mover.drain()
    server.close()
    for duty in duties:
        duty.cancel()
    host.warmup.stop()
    with contextlib.suppress(KeepsightError, TimeoutError):
        await asyncio.wait_for(backstage.run(directory.announce(host.describe(), 0)), _RETIRE_TIMEOUT_S)
    await asyncio.sleep(_FAREWELL_S)
    log.info("Stopped", extra={"sessions_left": len(host.seats)})
