"""What a caller may settle about a file, and what the reader decided."""

from typing import Literal, NotRequired, Self

from pydantic import Field, field_validator, model_validator
from typing_extensions import TypedDict

from service.schema import Schema

Format = Literal["delimited", "aligned", "workbook", "spss", "stata", "sas", "parquet", "json", "json_lines"]
Decimal = Literal[".", ","]


class ReadOptions(Schema):
    """Overrides for what a file leaves unclear. Most files need none."""

    encoding: str | None = Field(None, min_length=1, max_length=40)
    """The character set, such as `big5`. Unicode and most Windows-1252 files are recognised without it."""
    delimiter: str | None = Field(None, pattern=r"^([\t !#-~]|tab|whitespace)$")
    """What separates the cells of a text file: one character, `tab`, or `whitespace` for aligned columns."""
    decimal: Decimal | None = None
    """The decimal mark. The other of the two is then read as a thousands separator."""
    header: bool | None = None
    """Whether the table's first row names the columns. If not, they are `x1`, `x2`, ..."""
    header_row: int | None = Field(None, ge=1, le=1000)
    """The line of the file, or the row of the sheet, that names the columns. All above it is skipped."""
    skip_rows: int | None = Field(None, ge=0, le=50)
    """How many rows directly below the header are not patients. With `header=false`, how many at the top."""
    number_repeats: bool = False
    """Number even columns of measurements that have the same name: `dose_1`, `dose_2`. Others always are."""
    sheet: str | None = Field(None, min_length=1, max_length=200)
    """The workbook sheet to read, by name or by position from 1."""
    missing_values: list[str] = Field(default_factory=list, max_length=100)
    """Further cells that mean missing in every column, such as `999`. Repeat the parameter for each."""

    @field_validator("missing_values")
    @classmethod
    def _one_code_each(cls, codes: list[str]) -> list[str]:
        if any("," in code for code in codes):
            raise ValueError("repeat the parameter for each code, and write a fraction with a point")
        return codes

    @model_validator(mode="after")
    def _header_row_is_a_header(self) -> Self:
        if self.header_row and self.header is False:
            raise ValueError("header_row contradicts header=false; skip_rows skips the top of a file with no header")
        return self


class ReadAs(TypedDict):
    """How the file was read. A key is absent where the format has no such choice.

    `skipped_rows` counts the titles, labels and units above the data. `skipped_total` tells of a last row of sums.
    """

    format: Format
    encoding: NotRequired[str]
    delimiter: NotRequired[str]
    decimal: NotRequired[Decimal]
    header: NotRequired[bool]
    sheet: NotRequired[str]
    skipped_rows: NotRequired[int]
    skipped_total: NotRequired[bool]
    missing_values: NotRequired[list[str]]
