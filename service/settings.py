"""Every setting and limit. Each is read from the environment as CLINLOGIT_<NAME>."""

import os
from pathlib import Path

from platformdirs import user_data_path
from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

MEGABYTE = 2**20


class Limits(BaseModel):
    """How much one call may ask for."""

    max_upload_bytes: PositiveInt = 512 * MEGABYTE
    max_unpacked_bytes: PositiveInt = 2048 * MEGABYTE
    max_json_bytes: PositiveInt = 32 * MEGABYTE
    max_rows: PositiveInt = 10_000_000
    max_columns: PositiveInt = 2_000
    max_terms: PositiveInt = 500
    max_cells: PositiveInt = 250_000_000
    max_patients: PositiveInt = 100_000
    max_work_seconds: PositiveFloat = 120


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="CLINLOGIT_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Field(default_factory=lambda: user_data_path("clinlogit", appauthor=False))
    database_url: SecretStr | None = None
    admin_key: SecretStr | None = Field(None, min_length=16)
    processes: PositiveInt = Field(default_factory=lambda: os.cpu_count() or 1)
    max_waiting: NonNegativeInt = 64


def shipped(folder: str) -> Path:
    """A top-level folder of the project. A wheel carries it inside the package."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
