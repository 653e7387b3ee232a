"""The bodies of the native routes."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from lookdown.answer.asks import MAX_CHOICES
from lookdown.core.answers import Answer, Opinion, Total
from lookdown.core.boxes import Box, Detection
from lookdown.core.examples import MAX_MARKS

_MOST_FIELDS = 100

Text = Annotated[str, Field(max_length=100_000)]
Label = Annotated[str, Field(min_length=1, max_length=200)]
Pixel = Annotated[float, Field(ge=-1e7, le=1e7)]
Corners = Annotated[list[Pixel], Field(min_length=4, max_length=4, description="x1, y1, x2, y2 in pixels")]
Image = Annotated[
    str, Field(description="An upload's id, the id or path of an image in the served folder, or a data URL")
]
Examples = Annotated[
    list[Corners | Annotated[str, Field(max_length=300)]],
    Field(
        max_length=MAX_MARKS,
        description="Count what looks like these boxes. As text: car=x1,y1,x2,y2, or not-car=x1,y1,x2,y2",
    ),
]


class Body(BaseModel):
    """A misspelt field is refused, since leaving out a region would give a wrong count."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, given: Any) -> Any:
        """Pydantic would word a fault for each of a million. Long lists stop at the first for that reason."""
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            raise ValueError(f"{len(given):,} fields are past the limit of {_MOST_FIELDS}")
        return given


class Search(Body):
    image: Image
    region: Corners | None = None
    like: Examples = []
    like_in: Image | None = Field(None, description="Where the `like` boxes are, if not in `image`")
    before: Image | None = Field(None, description="The earlier picture, for questions about change")
    within: dict[str, Any] | None = Field(None, description="GeoJSON polygons: a list, with results for each")
    stream: bool = Field(False, description="Send progress, and then the result, as server-sent events")


class CoverSearch(Search):
    mask: Literal["tif", "png"] | None = Field(None, description="Add the ground cover's mask, as a data URL")


class SegmentRequest(CoverSearch):
    classes: list[Label] = Field([], max_length=200, description="Default: all that the segmenter knows")


class AskRequest(CoverSearch):
    question: Text | None = None
    questions: list[Text] | None = Field(None, max_length=200)
    choices: list[Label] = Field([], max_length=MAX_CHOICES, description="The allowed answers")

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"image": "DJI_0018.JPG", "question": "How many cars are there?"}]}
    )

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.question is None) == (self.questions is None):
            raise ValueError("give either question or questions")
        return self


class DetectRequest(Search):
    classes: list[Label] = Field([], max_length=200, description="Default: all that the detector knows")
    min_score: float | None = Field(None, ge=0.01, le=1, description="Default: the counting threshold")


class FoundBox(Body):
    box: Corners
    label: Text
    score: float
    outline: list[tuple[Pixel, Pixel]] = Field([], fail_fast=True)
    id: int | None = None
    time: float | None = Field(None, description="In a video, the second of the frame that the box is in")
    seen: tuple[float, float] | None = Field(None, description="When it is first and last in view")
    ground: list[tuple[float, float]] = Field(
        [], max_length=4, description="Its corners' longitude and latitude"
    )


class OpinionJson(Body):
    model: Text
    answer: Text
    confidence: float | None


class FindingsJson(Body):
    image: Text
    confidence: float | None
    unsure: bool
    model: Text
    boxes: list[FoundBox] = Field(fail_fast=True)
    lower_bound: bool = False
    note: Text | None = None
    error: Text | None = None
    zone: Text | int | None = None
    mask: str | None = None
    region: Corners | None = None
    total: Total | None = None
    groups: list[list[Corners]] = Field([], fail_fast=True, description="Each may be given as `like`")


class ClassCoverJson(Body):
    label: Text
    answer: Text
    unsure: bool
    value: float | None = None
    unit: Text | None = None
    range: tuple[float, float] | None = None
    area: float | None = Field(None, description="Square metres")
    area_range: tuple[float, float] | None = None


class CoverJson(FindingsJson):
    classes: list[ClassCoverJson]


class AnswerJson(FindingsJson):
    question: Text
    answer: Text
    opinions: list[OpinionJson] = Field([], fail_fast=True)
    value: bool | int | float | None = None
    unit: Text | None = None
    range: tuple[int | float, int | float] | None = None
    reading: Text | None = None

    def as_answer(self, image: str) -> Answer:
        fields: dict[str, Any] = dict(self) | {
            "image": image,
            "mask": None,
            "boxes": tuple(
                Detection(
                    Box(*one.box),
                    one.label,
                    one.score,
                    tuple(one.outline),
                    one.id,
                    one.time,
                    tuple(one.ground) * (len(one.ground) == 4),
                )
                for one in self.boxes
            ),
            "region": self.region and Box(*self.region),
            "groups": tuple(tuple(Box(*box) for box in group) for group in self.groups),
            "opinions": tuple(Opinion(**dict(one)) for one in self.opinions),
        }
        return Answer(**fields)


class Counted(Body):
    """What an answer's boxes are meant to be all of, and where."""

    label: Label
    region: Corners


class Result(Body):
    image: Image
    answer: AnswerJson
    counted: Counted | None = None


class Results(Body):
    results: list[Result] = Field(min_length=1, fail_fast=True)


class Question(Body):
    """From the page, about `image` or about all. Any examples lie in `image`."""

    question: Text
    image: str
    all: bool = False
    before: str | None = None
    region: Corners | None = None
    like: Examples = []


class Correction(Body):
    add: Corners | None = None
    box: int | None = Field(None, ge=0, description="The number of the one to remove, or to bring back")
    removed: bool = True
    label: Label | None = None
    checked: bool | None = None
    seen: int | None = Field(None, description="The revision whose boxes were checked")


class GroundMarks(Body):
    image: str
    like: Examples
    region: Corners | None = None


class Lesson(Body):
    all: bool = Field(False, description="Also teach the same question's counts of the other images")


class ImageInfo(BaseModel):
    id: str
    name: str
    width: int
    height: int
    georeferenced: bool
    version: str = Field(description="The same for as long as the pixels are")
