"""A worker's port: it lets in gateways and other workers, and answers their calls."""

import hmac
import logging

import msgspec
from prometheus_client import generate_latest

from keepsight_cluster import calls
from keepsight_cluster.calls import Done, Hello, Message, Moved, Refused
from keepsight_cluster.link import Link, LinkClosedError, proof
from keepsight_cluster.tasks import spawn
from keepsight_proto.errors import KeepsightError
from keepsight_worker import metrics
from keepsight_worker.host import ENDED, Host
from keepsight_worker.seat import Seat

log = logging.getLogger(__name__)


class Door:
    def __init__(self, host: Host, secret: str, catalogue: list[dict[str, object]]) -> None:
        self.host = host
        self.warm = False
        self._proof = proof(secret, host.identity.ticket).encode()
        self._catalogue = msgspec.json.encode(catalogue)

    def ready(self) -> bool:
        return self.warm and not self.host.draining

    def greet(self, link: Link, hello: Hello) -> bool:
        if hello.worker != self.host.identity.id:
            link.send(Refused("wrong_worker", "Another worker has this address now."))
            return False
        if not hmac.compare_digest(hello.proof.encode(), self._proof):
            link.send(Refused("wrong_secret", "The worker has another KEEPSIGHT_CLUSTER_SECRET."))
            return False
        spawn(self._serve(link, hello.epoch))
        return True

    async def _serve(self, link: Link, epoch: int) -> None:
        try:
            await self._answer(link, epoch, *await link.receive())
        except KeepsightError as error:
            link.close(Refused.of(error))
        except LinkClosedError:
            pass
        except Exception:
            log.exception("A call failed")
            link.close(Refused("internal_error", "The worker failed; its log has the cause."))

    async def _answer(self, link: Link, epoch: int, call: Message, body: memoryview) -> None:
        host = self.host
        match call:
            case calls.SessionCall():
                found = await host.find(call.session, epoch)
                if isinstance(found, Moved):
                    link.close(found)
                elif not link.closed.done():
                    await _answer_for(found, link, call, body)
            case calls.Create():
                link.close(await host.create(call))
            case calls.End():
                if seat := host.seats.get(call.session):
                    host.evict(seat, ENDED)
                link.close(Done())
            case calls.Prepare():
                await host.warmup.ready(call.tracker)
                host.check_room()
                link.close(Done())
            case calls.Describe():
                link.close(Done(), self._catalogue)
            case calls.Scrape():
                link.close(Done(), generate_latest(metrics.REGISTRY))
            case _:
                link.abort()


async def _answer_for(seat: Seat, link: Link, call: calls.SessionCall, body: memoryview) -> None:
    session, audience, progress = seat.session, seat.audience, seat.session.progress
    match call:
        case calls.Attach():
            seat.attach(link, call)
        case calls.Watch():
            audience.add_viewer(link)
            link.send(calls.Attached(0, progress.floor, progress.next_frame, []))
        case calls.Submit():
            audience.add_caller(link)
            seat.submit(link, body)
            link.listen(lambda _, message: seat.submit(link, message))
        case calls.SetTarget():
            audience.add_caller(link)
            link.close(calls.TargetSet(await seat.run_errand(session.set_target(call.target))))
        case calls.RemoveTarget():
            audience.add_caller(link)
            await seat.run_errand(session.remove_target(call.target))
            link.close(Done())
        case calls.GetPicture():
            shot, file = session.history.show()
            link.close(calls.Shown(shot.frame, shot.reply), file)
        case _:
            streaming, viewers = audience.writer is not None, len(audience.viewers)
            facts = calls.Inspected(
                progress.next_frame, session.roll.ids, progress.counters, streaming, viewers, seat.load
            )
            link.close(facts, progress.last_result)
