"""What the endpoints share."""

from starlette.requests import HTTPConnection

from keepsight_cluster.directory import Directory
from keepsight_cluster.settings import GatewaySettings
from keepsight_service.access import Access
from keepsight_service.allowances import Allowances
from keepsight_service.fleet import Fleet
from keepsight_service.router import Router


class Gateway:
    """With `owns_workers`, nothing else can reach the workers, so their metrics are served here."""

    def __init__(self, settings: GatewaySettings, directory: Directory, secret: str, owns_workers: bool) -> None:
        self.settings = settings
        self.directory = directory
        self.owns_workers = owns_workers
        self.access = Access(settings)
        self.allowances = Allowances()
        self.fleet = Fleet(directory, secret, settings.lease_s)
        self.router = Router(directory, self.fleet)

    @staticmethod
    def of(connection: HTTPConnection) -> "Gateway":
        gateway: Gateway = connection.app.state.gateway
        return gateway
