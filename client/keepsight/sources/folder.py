"""A folder of images as a clip."""

from collections.abc import Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from natsort import natsorted, ns

from keepsight.sources.images import ImageDecoder
from keepsight.sources.picture import Picture
from keepsight_proto.envelope import media_type
from keepsight_proto.errors import KeepsightError

SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".pgm", ".ppm"})


class ImageFolder:
    """The images of one folder in natural order (2.jpg before 10.JPG). Hidden and other files are ignored.

    Images have no clock, so their timestamps are None unless `fps` is given.
    """

    def __init__(self, path: str | PathLike[str], fps: float | None = None) -> None:
        self.path = Path(path)
        self.fps = fps
        self._decoder = ImageDecoder()
        try:
            images = [file for file in self.path.iterdir() if _is_image(file)]
        except OSError as error:
            raise KeepsightError("unreadable_source", f"Cannot read {self.path}: {error.strerror}.") from error
        if not images:
            raise KeepsightError("unreadable_source", f"{self.path} holds no images ({' '.join(sorted(SUFFIXES))}).")
        self.files: list[Path] = natsorted(images, key=lambda file: (file.stem, file.suffix), alg=ns.IGNORECASE)

    def __len__(self) -> int:
        return len(self.files)

    def __iter__(self) -> Iterator[Picture]:
        return self.read(range(len(self)))

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        """The frames with these numbers, in this order."""
        for index in indices:
            file = self.files[index]
            try:
                data = file.read_bytes()
            except OSError as error:
                raise KeepsightError("unreadable_source", f"Cannot read {file}: {error.strerror}.") from error
            yield Picture(
                index,
                index / self.fps if self.fps else None,
                partial(self._decoder.decode, data, file.name),
                name=file.name,
                encoded=data if media_type(data) else None,
            )


def _is_image(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and file.is_file()
