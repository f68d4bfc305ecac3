"""The client for `az://`, with the settings and credentials that Azure's tools would find."""

import shutil
from os import environ
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dataops_records._storage.buckets import environment
from dataops_records._storage.buckets.bucket import Bucket
from dataops_records._storage.buckets.environment import has_variable
from dataops_records._storage.buckets.errors import RequestError

_SECRETS = ("ACCOUNT_KEY", "ACCESS_KEY", "KEY", "SAS", "TOKEN", "CLIENT_ID", "USE_EMULATOR")
_CHOICES = ("CLIENT_ID", "MSI_ENDPOINT", "USE_AZURE_CLI", "SKIP_SIGNATURE")


class AzureBucket(Bucket):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._settings = _settings()
        self.reset_stores()

    def new_store(self, options: dict[str, Any]) -> Any:
        from obstore.store import AzureStore

        return AzureStore(self.name, **self._settings, **options)


def _settings() -> dict[str, Any]:
    """What obstore does not read from the environment by itself. Single variables come first."""
    account = environ.get("AZURE_STORAGE_ACCOUNT_NAME") or environ.get("AZURE_STORAGE_ACCOUNT")
    settings, secret = _parse_connection_string(environ.get("AZURE_STORAGE_CONNECTION_STRING", ""))
    if account and account != settings.get("account_name"):  # The string is for another account.
        settings, secret = {"account_name": account}, {}
    if not (settings or secret or has_variable("AZURE_STORAGE_USE_EMULATOR")):
        raise RequestError(
            "az:// needs AZURE_STORAGE_ACCOUNT_NAME or AZURE_STORAGE_CONNECTION_STRING"
        )
    if has_variable("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"):
        settings.pop("endpoint", None)
    if "AZURE_STORAGE_KEY" in environ and not has_variable("AZURE_STORAGE_ACCOUNT_KEY"):
        settings["account_key"] = environ["AZURE_STORAGE_KEY"]
    if has_variable(*(f"AZURE_STORAGE_{name}" for name in _SECRETS)):
        return settings
    if secret or has_variable(*(f"AZURE_{name}" for name in _CHOICES)):
        return settings | secret
    if shutil.which("az") and Path("~/.azure/azureProfile.json").expanduser().exists():
        return settings | {"use_azure_cli": True}
    has_identity = has_variable("IDENTITY_ENDPOINT") or environment.machine_is("Microsoft")
    return settings if has_identity else settings | {"skip_signature": True}


def _parse_connection_string(text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """obstore's settings for the account and for its secret, from "AccountName=a;AccountKey=k"."""
    pairs = (part.partition("=") for part in text.split(";"))
    fields = {name.strip().lower(): value.strip() for name, _, value in pairs}
    if fields.get("usedevelopmentstorage", "").lower() == "true":
        return {}, {"use_emulator": True}
    account, endpoint = fields.get("accountname"), fields.get("blobendpoint", "").rstrip("/")
    if endpoint and not account:  # An emulator has the account in its path.
        parts = urlsplit(endpoint)
        account = parts.path.strip("/") or parts.netloc.partition(".")[0]
    if not account:
        return {}, {}
    protocol = fields.get("defaultendpointsprotocol", "https")
    suffix = fields.get("endpointsuffix", "core.windows.net")
    settings = {
        "account_name": account,
        "endpoint": endpoint or f"{protocol}://{account}.blob.{suffix}",
    }
    for field, setting in ("accountkey", "account_key"), ("sharedaccesssignature", "sas_key"):
        if fields.get(field):
            return settings, {setting: fields[field]}
    return settings, {}
