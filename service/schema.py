"""The base of every request and stored document."""

from pydantic import BaseModel, ConfigDict


class Schema(BaseModel):
    """Immutable and finite. An unknown field is refused, so a typo never falls back to a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
