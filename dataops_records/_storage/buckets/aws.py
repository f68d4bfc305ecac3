"""The client for `s3://`, with the settings and credentials that boto3 would find."""

import os
import re
from datetime import timedelta
from functools import cached_property
from os import environ
from pathlib import Path
from typing import Any

from dataops_records._base.errors import logger
from dataops_records._storage.buckets import bucket
from dataops_records._storage.buckets.bucket import Bucket, ObjectInfo, object_info
from dataops_records._storage.buckets.environment import has_variable, is_switched_on
from dataops_records._storage.buckets.errors import (
    HttpError,
    NetworkError,
    RequestError,
    is_bad_key,
    is_wrong_region,
)

_BAD_KEY = re.compile(r"//|(^|/)\.\.?(/|$)|[\x00-\x1f\x7f]")  # What obstore cannot represent.


class S3Bucket(Bucket):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.lists_in_order = not name.endswith("--x-s3")  # A directory bucket does not.
        self._settings: dict[str, Any] = {"disable_bulk_delete": True}  # Alibaba's OSS lacks it.
        self._ca_file = environ.get("AWS_CA_BUNDLE")
        self._reported_keys: set[str] = set()
        skips_signature = is_switched_on("AWS_SKIP_SIGNATURE")
        has_keys = has_variable("AWS_ACCESS_KEY_ID")
        # boto3 is slow to import, so it is asked only when it may know something.
        if os.path.exists(os.path.expanduser(environ.get("AWS_CONFIG_FILE", "~/.aws/config"))):
            self._read_profile()
        if not skips_signature and not (has_keys and self._region):
            self._read_profile()
            self._find_credentials()
        self.reset_stores()

    def new_store(self, options: dict[str, Any]) -> Any:
        from obstore.store import S3Store

        if self._ca_file:
            try:
                options["client_options"]["root_certificate"] = Path(self._ca_file).read_bytes()
            except OSError as error:
                reason = f"AWS_CA_BUNDLE or ca_bundle names {self._ca_file}: {error.strerror}"
                raise RequestError(reason) from None
        return S3Store(self.name, **self._settings, **options)

    def follow_to_region(self, error: Exception) -> bool:
        if not is_wrong_region(error):
            return False
        in_body = re.search("<Region>(.*?)</Region>", str(error))
        region = in_body[1] if in_body else self._ask_for_region()
        if not re.fullmatch("[a-z0-9-]{1,63}", region):  # It becomes part of a host name.
            return False
        if region != self._region:
            self._settings["region"] = region
            self.reset_stores()
        return True

    def list_folder(self, folder: str) -> dict[str, ObjectInfo | None]:
        try:
            return super().list_folder(folder)
        except Exception as error:
            if not is_bad_key(error) or _BAD_KEY.search(folder):
                raise
        # One key such as "a//b" makes obstore drop the whole listing.
        found = self._list_with_boto3(folder)
        bad = set(filter(_BAD_KEY.search, found))
        if new := bad - self._reported_keys:
            self._reported_keys |= new
            logger.warning(
                f"passing over {f's3://{self.name}/{min(new)}'!r} and all like it: a key with "
                '"//", a control character, or a part that is "." or ".." cannot be read'
            )
        return {key.removesuffix("/"): info for key, info in found.items() if key not in bad}

    @property
    def _region(self) -> str | None:
        from_environment = environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION")
        return self._settings.get("region", from_environment)

    @property
    def _endpoint(self) -> str | None:
        names = "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"
        return next(filter(None, map(environ.get, names)), self._settings.get("endpoint"))

    @cached_property
    def _session(self) -> Any:
        import boto3

        return boto3.Session()

    def _boto3_client(self, *, is_signed: bool = False, **config: Any) -> Any:
        import botocore.config

        if not is_signed:
            config["signature_version"] = botocore.UNSIGNED
        return self._session.client(
            "s3",
            region_name=self._region,
            endpoint_url=self._endpoint,
            verify=self._ca_file or environ.get("SSL_CERT_FILE"),
            config=botocore.config.Config(**config),
        )

    def _read_profile(self) -> None:
        if not self._region and self._session.region_name:
            self._settings["region"] = self._session.region_name
        profile = self._session._session.get_scoped_config()
        if ca_file := self._ca_file or profile.get("ca_bundle"):
            self._ca_file = os.path.expanduser(ca_file)
        if not self._endpoint and ("endpoint_url" in profile or "services" in profile):
            configured, default = (
                self._boto3_client(ignore_configured_endpoint_urls=ignores).meta.endpoint_url
                for ignores in (None, True)
            )
            if configured != default:
                self._settings["endpoint"] = configured

    def _find_credentials(self) -> None:
        from obstore.auth.boto3 import Boto3CredentialProvider

        if self._session.get_credentials() is None:
            self._settings["skip_signature"] = True
            return
        # boto3 renews temporary credentials when they have 15 minutes left.
        provider = Boto3CredentialProvider(self._session, ttl=timedelta(minutes=10))
        provider.config = {}
        self._settings["credential_provider"] = provider

    def _ask_for_region(self) -> str:
        """S3 names it in a header, which obstore hides, even to a request that is not signed."""
        from dataops_records._storage.buckets import direct_http

        endpoint = self._endpoint or f"https://s3.{self._region or 'us-east-1'}.amazonaws.com"
        url = f"{endpoint.rstrip('/')}/{self.name}"
        try:
            with direct_http.send("HEAD", url, {}, ca_file=self._ca_file) as response:
                return response.headers.get("x-amz-bucket-region", "")
        except NetworkError:
            return ""

    def _list_with_boto3(self, folder: str) -> dict[str, ObjectInfo | None]:
        from botocore import exceptions

        is_signed = not (is_switched_on("AWS_SKIP_SIGNATURE") or "skip_signature" in self._settings)
        client = self._boto3_client(
            is_signed=is_signed,
            connect_timeout=bucket.CONNECT_SECONDS,
            read_timeout=bucket.STALL_SECONDS,
            retries={"total_max_attempts": 1},
        )
        arguments = {"Bucket": self.name, "Prefix": folder, "Delimiter": "/"}
        if environ.get("AWS_REQUEST_PAYER", "").lower() == "requester" or is_switched_on(
            "AWS_REQUEST_PAYER"
        ):
            arguments["RequestPayer"] = "requester"
        found: dict[str, ObjectInfo | None] = {}
        try:
            for page in client.get_paginator("list_objects_v2").paginate(**arguments):
                for each in page.get("Contents", []):
                    modified = each["LastModified"].timestamp()
                    found[each["Key"]] = object_info(each["Size"], each.get("ETag"), modified)
                found |= dict.fromkeys(each["Prefix"] for each in page.get("CommonPrefixes", []))
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            raise HttpError(status, f"<Code>{error.response['Error'].get('Code')}</Code>") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise NetworkError(repr(error)) from None
        return found
