"""What one tracker did on one clip, frame by frame."""

from dataclasses import dataclass
from pathlib import Path

from keepsight.writers import CsvWriter
from keepsight_bench.evaluation.contenders import Step
from keepsight_bench.evaluation.records import Record
from keepsight_proto.stream import Result, Timing
from keepsight_proto.targets import Box, TargetResult


@dataclass(frozen=True)
class Outcome:
    """`frames` holds the footage's own number and time for each step."""

    record: Record
    frames: list[tuple[int, float | None]]
    steps: list[Step]

    def save(self, folder: Path) -> None:
        """The scores, and beside them the boxes as `keepsight track` writes them."""
        self.record.save(folder)
        with self.record.path(folder, ".csv").open("w", encoding="utf-8", newline="") as file, CsvWriter(file) as table:
            for (frame, timestamp), step in zip(self.frames, self.steps, strict=True):
                target = TargetResult("1", step.status, Box(*step.box) if step.box else None, step.confidence)
                table.write(Result(frame, [target], Timing(0, 0, 0), timestamp))
