"""What the modules for the three clouds ask about this process and machine."""

from os import environ
from pathlib import Path

# A change to any of these variables makes a new client.
SETTING_PREFIXES = (
    "AWS_",
    "AZURE_",
    "CLOUDSDK_",
    "DATAOPS_GCS",
    "GCE_",
    "GCS_",
    "GOOGLE_",
    "SSL_CERT_",
)


def current_settings() -> list[tuple[str, str]]:
    return [(name, environ[name]) for name in environ if name.startswith(SETTING_PREFIXES)]


def has_variable(*prefixes: str) -> bool:
    return any(name.startswith(prefixes) and value for name, value in environ.items())


def is_switched_on(name: str) -> bool:
    return environ.get(name, "").lower() in ("1", "true", "on", "yes", "y")  # As obstore reads it.


def machine_is(vendor: str) -> bool:
    """On another vendor's machine, asking the metadata server for a token would only time out."""
    try:
        return vendor in Path("/sys/class/dmi/id/sys_vendor").read_text()
    except OSError:
        return False
