"""Every setting and limit. Each is read from the environment as CLINLOGIT_<NAME>."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from loky import cpu_count
from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

MEGABYTE = 2**20
SMALLEST_GROUP = 10
"""The fewest patients that a figure may describe without an audit entry, or after their dataset is deleted."""


def usable_cores() -> int:
    """The machine's cores, or fewer if this process has a CPU affinity or its container a quota."""
    return int(cpu_count())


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


BaseUrl = Annotated[str, Field(pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$")]


class CdsClient(BaseModel, extra="forbid"):
    """A CDS Hooks client that signs its calls. Its public keys are given as JWKs, or fetched from `jku`."""

    issuer: str
    keys: list[dict[str, Any]] = []
    jku: str | None = Field(None, pattern=r"^https?://")
    audience: str | None = None
    """For a client that sends a fixed `aud` in place of the URL."""

    @model_validator(mode="after")
    def _has_public_keys(self) -> Self:
        if bool(self.keys) == bool(self.jku):
            raise ValueError("give each client either `keys` or `jku`")
        if any(key.get("kty") not in ("EC", "RSA") or "kid" not in key or "d" in key for key in self.keys):
            raise ValueError("each key must be a public EC or RSA key in JWK form, with a `kid`")
        return self


class RecordSystems(BaseModel):
    """Whom the service trusts and calls. By default, nobody."""

    fhir_probability: Literal["percent", "fraction"] = "percent"
    fhir_servers: list[BaseUrl] = []
    cors_origins: list[str] = []
    public_url: BaseUrl | None = None
    cds_clients: list[CdsClient] = []

    @field_validator("cds_clients")
    @classmethod
    def _audience_is_known(cls, clients: list[CdsClient], info: ValidationInfo) -> list[CdsClient]:
        if clients and not info.data.get("public_url"):
            raise ValueError("tokens name the URL that they are for, so set CLINLOGIT_PUBLIC_URL too")
        return clients


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError as error:
        raise ValueError("name a character set, such as cp1250") from error
    return name


class Settings(BaseSettings, Limits, RecordSystems):
    model_config = SettingsConfigDict(env_prefix="CLINLOGIT_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Field(default_factory=lambda: user_data_path("clinlogit", appauthor=False))
    database_url: SecretStr | None = None
    admin_key: SecretStr | None = Field(None, min_length=16)
    processes: PositiveInt = Field(default_factory=usable_cores)
    max_waiting: NonNegativeInt = 64
    max_bytes_in_flight: PositiveInt = 256 * MEGABYTE
    stall_seconds: float = Field(30, ge=0.1, le=86_400)
    run_jobs: bool = True
    jobs_at_once: PositiveInt | None = None
    max_queued_jobs: PositiveInt = 1000
    keep_jobs_days: float = Field(30, gt=0, le=10_000)
    max_stale_seconds: float = Field(900, ge=2)
    shutdown_seconds: NonNegativeInt = 10
    log_requests: bool = True
    code_page: Annotated[str, AfterValidator(_text_encoding)] | None = None
    address_file: Path | None = None


def shipped(folder: str) -> Path:
    """A top-level folder of the project. A wheel carries it inside the package."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
