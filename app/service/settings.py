"""The service's settings, from environment variables that start with ASCEND_TILING_."""

from functools import cache

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from tiling.core.errors import TilingError, show

PREFIX = "ASCEND_TILING_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    # Not plain `port`: Kubernetes sets ASCEND_TILING_PORT to a URL beside a service of that name.
    listen_host: str = "127.0.0.1"
    listen_port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=1, le=256)
    jobs: int = Field(default=2, ge=1, le=256)
    long_queue: int = Field(default=8, ge=0)
    short_queue: int = Field(default=256, ge=0)
    job_seconds: float = Field(default=30, gt=0, le=86_400)
    reply_bytes: int = Field(default=32 * 2**20, ge=2**20)
    stop_seconds: int = Field(default=30, ge=0, le=86_400)
    access_log: bool = True


@cache
def settings() -> Settings:
    try:
        return Settings()
    except ValidationError as invalid:
        fault = invalid.errors()[0]
    accepted = fault["msg"].removeprefix("Input ").partition(", unable to")[0]
    raise TilingError(f"{PREFIX}{fault['loc'][0]}".upper(), f"{accepted}, not {show(fault['input'])}")
