"""How much the service takes on."""

from dataclasses import asdict, dataclass

from craft_sdk.errors import UsageError

MAX_SIDE = 65_535  # a thin strip has few pixels, but is padded to a canvas of many


@dataclass(frozen=True)
class Limits:
    """The limit on a page's pixels is the detector's own `max_pixels`.

    Attributes:
        max_bytes: The size of a request's body.
        max_pages: The pages of a PDF or TIFF.
        max_requests: The requests that are uploading, waiting or running. Each holds its file in memory.
        upload_seconds: The time for a body to arrive, so that a stalled client gives up its place.
    """

    max_bytes: int = 32_000_000
    max_pages: int = 100
    max_requests: int = 64
    upload_seconds: float = 60

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not value > 0:
                raise UsageError(f"{name} must be above 0, not {value}")
