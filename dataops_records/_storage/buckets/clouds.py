"""Makes obstore's client for a bucket, with the credentials that its cloud's tools would find."""

import os
import shutil
from datetime import timedelta
from os import environ
from pathlib import Path
from typing import Any

SETTING_PREFIXES = ("AWS_", "GOOGLE_", "GCS_", "GCE_", "CLOUDSDK_", "AZURE_", "DATAOPS_GCS")
# Rules that only TensorFlow's client follows.
_TENSORFLOW_SETTINGS = (
    "GCS_ADDITIONAL_REQUEST_HEADER",
    "GCS_ALLOWED_BUCKET_LOCATIONS",
    "GOOGLE_AUTH_TOKEN_FOR_TESTING",
)
# Short, so that a wrong endpoint shows at once. What may pass is tried again above this.
_RETRIES = {
    "max_retries": 4,
    "retry_timeout": timedelta(seconds=10),
    "backoff": {
        "init_backoff": timedelta(milliseconds=20),
        "max_backoff": timedelta(seconds=1),
        "base": 2,
    },
}
# A large read on a slow link may take any time, as long as bytes keep coming.
_CLIENT = {"allow_http": True, "connect_timeout": "4s", "read_timeout": "20s", "timeout": "1h"}


class ForTensorFlow(Exception):
    """This set-up is one that obstore does not understand."""


def _has(*prefixes: str) -> bool:
    return any(name.startswith(prefixes) and value for name, value in environ.items())


def _machine_is(vendor: str) -> bool:
    """Elsewhere, asking for an instance role would only time out."""
    try:
        return vendor in Path("/sys/class/dmi/id/sys_vendor").read_text()
    except OSError:
        return False


def _s3_settings() -> dict[str, Any]:
    if environ.get("AWS_SKIP_SIGNATURE", "").lower() in ("1", "true"):
        return {}
    if _has("AWS_ACCESS_KEY_ID") and _has("AWS_REGION", "AWS_DEFAULT_REGION"):
        return {}  # It needs nothing more, and boto3 is slow to import.
    import boto3
    from obstore.auth.boto3 import Boto3CredentialProvider

    session = boto3.Session()
    settings = {}
    if session.region_name and not _has("AWS_REGION", "AWS_DEFAULT_REGION"):
        settings["region"] = session.region_name
    endpoint = session._session.get_scoped_config().get("endpoint_url")
    if endpoint and not _has("AWS_ENDPOINT"):
        settings["endpoint"] = endpoint
    if session.get_credentials() is None:
        return {**settings, "skip_signature": True}
    # boto3 renews temporary credentials when they have 15 minutes left.
    provider = Boto3CredentialProvider(session, ttl=timedelta(minutes=10))
    provider.config = {}
    return {**settings, "credential_provider": provider}


def gcs_has_credentials() -> bool:
    return (
        _has("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_SERVICE_ACCOUNT", "GOOGLE_BEARER_TOKEN")
        or _gcloud_login().exists()
        or _has("GCE_METADATA_", "K_SERVICE", "CLOUD_RUN_JOB")
        or _machine_is("Google")
    )


def _gcloud_login() -> Path:
    folder = environ.get("CLOUDSDK_CONFIG") or os.path.expanduser("~/.config/gcloud")
    return Path(folder, "application_default_credentials.json")


def _gcs_settings() -> dict[str, Any]:
    if (
        not _has("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_SERVICE_ACCOUNT")
        and _gcloud_login().exists()
    ):
        return {"application_credentials": str(_gcloud_login())}
    return (
        {} if gcs_has_credentials() or _has("GOOGLE_SKIP_SIGNATURE") else {"skip_signature": True}
    )


def _azure_settings() -> dict[str, Any]:
    # Azure's own tools have shorter names for these.
    names = {"account_name": "AZURE_STORAGE_ACCOUNT", "account_key": "AZURE_STORAGE_KEY"}
    settings: dict[str, Any] = {
        key: environ[name]
        for key, name in names.items()
        if name in environ and not _has(f"AZURE_STORAGE_{key.upper()}")
    }
    secrets = ("ACCOUNT_KEY", "ACCESS_KEY", "KEY", "SAS", "TOKEN", "CLIENT_ID", "USE_EMULATOR")
    choices = ("CLIENT_ID", "MSI_ENDPOINT", "USE_AZURE_CLI", "SKIP_SIGNATURE")
    if _has(*(f"AZURE_STORAGE_{name}" for name in secrets), *(f"AZURE_{name}" for name in choices)):
        return settings
    if shutil.which("az") and Path("~/.azure/azureProfile.json").expanduser().exists():
        return {**settings, "use_azure_cli": True}
    has_role = _has("IDENTITY_ENDPOINT") or _machine_is("Microsoft")
    return settings if has_role else {**settings, "skip_signature": True}


def insists_on_tensorflow() -> bool:
    return environ.get("DATAOPS_GCS") == "tensorflow" or _has(*_TENSORFLOW_SETTINGS)


def new_store(scheme: str, place: str) -> Any:
    """`place` is a bucket's name, or a web address."""
    from obstore import exceptions, store

    options: dict[str, Any] = {"client_options": _CLIENT, "retry_config": _RETRIES}
    if scheme == "s3":
        return store.S3Store(place, **_s3_settings(), **options)
    if scheme == "az":
        return store.AzureStore(place, **_azure_settings(), **options)
    if scheme != "gs":
        return store.HTTPStore(place, **options)
    # Otherwise Google inflates an object stored with `Content-Encoding: gzip`, and ignores ranges.
    options["client_options"] = {**_CLIENT, "default_headers": {"Accept-Encoding": "gzip"}}
    try:
        return store.GCSStore(place, **_gcs_settings(), **options)
    except exceptions.GenericError:  # Credentials of a kind that it cannot read.
        raise ForTensorFlow from None
