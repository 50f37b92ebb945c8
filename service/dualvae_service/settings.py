"""Settings that come from `DUALVAE_*` variables."""

from pathlib import Path

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from dualvae_model.errors import UserError
from dualvae_model.events.signals import Meaning


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DUALVAE_", env_ignore_empty=True)

    models: Path = Path("models")
    redis: str | None = None
    events: str | None = Field(default=None, repr=False)
    api_key: SecretStr | None = None
    read_key: SecretStr | None = None
    allowed_hosts: str = ""  # Separated by commas.
    event_types: dict[str, Meaning] = {}
    root_path: str = ""  # Checked by `dualvae serve`.
    cache_mb: int = Field(default=8, ge=0)

    @property
    def has_keys(self) -> bool:
        return bool(self.api_key or self.read_key)


def read_settings() -> ServiceSettings:
    try:
        return ServiceSettings()
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"DUALVAE_{str(first['loc'][0]).upper()}: {first['msg']}.") from None
    except SettingsError:
        raise UserError('DUALVAE_EVENT_TYPES must be JSON, like {"save": "interest"}.') from None
