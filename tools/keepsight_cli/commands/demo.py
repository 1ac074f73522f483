"""`keepsight demo`"""

from pathlib import Path

import click

STATUS_COLOURS = {"tracking": "green", "lost": "red", "redetected": "yellow"}


@click.command("demo", short_help="Start a service and track a generated clip through it.")
@click.option(
    "--video", type=click.Path(dir_okay=False, path_type=Path), default="out/demo.mp4", help="Where to write."
)
@click.option("--tracker", metavar="NAME", help="One from the catalogue, in place of the default.")
def command(video: Path, tracker: str | None) -> None:
    """Start the service on a free loopback port and stream it a clip in which a balloon leaves and returns."""
    from keepsight import Client, Result
    from keepsight.shapes import as_target
    from keepsight_bench.load.servers import ours
    from keepsight_cli.demo_clip import DemoClip
    from keepsight_cli.tracking.engines import remote_engine
    from keepsight_cli.tracking.outputs import Destinations, Outputs
    from keepsight_cli.tracking.plan import Span, plan_clip
    from keepsight_cli.tracking.runs import run_clip

    statuses: list[str] = []

    def report(result: Result) -> None:
        target = result.targets[0]
        if statuses[-1:] != [target.status]:
            statuses.append(target.status)
            status = click.style(f"{target.status:<10}", STATUS_COLOURS[target.status])
            place = f" at ({target.box.x:.0f}, {target.box.y:.0f})" if target.box else ""
            click.echo(f"  frame {result.frame:3}  {status}  confidence {target.confidence:.2f}{place}")

    destinations = Destinations(video=video)
    destinations.check([])
    click.echo("Starting the service. The first start compiles the tracker, which can take a minute.")
    clip = DemoClip()
    plan = plan_clip(Span(), {"balloon": as_target("balloon", clip.box(0))}, {}, len(clip))
    with ours() as server, Client(server.url) as client, Outputs(destinations, clip.fps) as outputs:
        click.echo(f"Streaming {len(clip)} frames to {server.url}")
        run_clip(clip, plan, remote_engine(client, tracker=tracker, in_flight=8), outputs, report)
    click.echo(f"Wrote {video}. To track something of your own, run `keepsight serve` and open its address.")
