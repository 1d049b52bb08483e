"""What a request may ask for, and the shapes of the replies for the OpenAPI document."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from craft_sdk.detections import EXTRAS, Level, check_extras

Share = Annotated[float, Field(ge=0, le=1)]
Points = list[tuple[float, float]]


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt option must not pass in silence


class Options(_Closed):
    """The query string of POST /detect."""

    text_threshold: Share | None = Field(None, description="The least score of a word.")
    link_threshold: Share | None = Field(None, description="Affinity above this joins characters.")
    low_text: Share | None = Field(None, description="Region scores above this are text.")
    score_threshold: Share | None = Field(None, description="The least score of a labelled box.")
    level: Level = Field("word", description="What each detection is of.")
    include: list[str] = Field([], description=f"Any of {','.join(EXTRAS)}.")
    preview: bool = Field(False, description="Add a small picture of each page.")

    @field_validator("include")
    @classmethod
    def _split_at_commas(cls, given: list[str]) -> list[str]:
        extras = [name.strip() for names in given for name in names.split(",") if name]
        check_extras(extras)
        return extras


class Item(_Closed):
    """A word, line, block or labelled box, in pixels of the upright page."""

    quad: Points
    polygon: Points
    score: float
    label: str | None = None
    angle: float | None = None
    characters: list[Points] | None = None
    line: int | None = None


class PageRow(_Closed):
    """One image or page."""

    source: str
    page: int
    width: int
    height: int
    to_pdf: list[list[float]] | None = Field(None, description="From (x, y, 1) in pixels to a PDF's coordinates.")
    detections: list[Item]
    preview: str | None = Field(None, description="A JPEG, in base64.")


class ErrorRow(_Closed):
    """A page that could not be read, in a file with other pages that could."""

    source: str
    page: int = 1
    error: str


class Refusal(_Closed):
    """Why a request failed."""

    detail: str


class Health(_Closed):
    status: str = "ok"
    version: str
    model: str
    provider: str


REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal, "description": description}
    for status, description in {
        400: "The form is malformed, or is not one file in the field `file`",
        401: "The key is missing or wrong",
        408: "The upload took too long",
        413: "Too many bytes, pixels or pages",
        415: "Not an image or a PDF",
        422: "The file is damaged, or an option is wrong",
        429: "Too many requests are waiting",
        503: "The server ran out of memory",
    }.items()
}
_FILE = {"type": "string", "format": "binary"}
# The route reads its body itself, once it has been admitted, so FastAPI cannot work this out.
UPLOAD_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}},
        "application/octet-stream": {"schema": _FILE},
    },
}
