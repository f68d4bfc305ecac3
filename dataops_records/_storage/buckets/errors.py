"""Turns a failed request into an error that says what to do and holds no secret."""

import re
from enum import IntEnum


class Code(IntEnum):
    """TensorFlow's numbers."""

    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4  # For all transient errors. TensorFlow turns Unavailable into Internal.
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    FAILED_PRECONDITION = 9
    UNIMPLEMENTED = 12  # Leaves the path to TensorFlow's own client, where there is one.


class BucketError(OSError):
    def __init__(self, path: bytes, code: Code, reason: str) -> None:
        super().__init__(f"{path.decode('utf-8', 'backslashreplace')}: {reason}")
        self.status_code = code

    def __reduce__(self) -> tuple[type[OSError], tuple[object, ...]]:
        return OSError, self.args


class RequestError(Exception):
    """A `BucketError` from code that knows the key but not the path."""

    def __init__(self, reason: str, code: Code = Code.FAILED_PRECONDITION) -> None:
        super().__init__(reason)
        self.code = code


class HttpError(Exception):
    """An error reply to a request that obstore did not make. It is worded as obstore's are."""

    def __init__(self, status: int, body: str = "") -> None:
        super().__init__(f"status code: {status}: {body}")


class NetworkError(Exception):
    """No complete reply came to a request that obstore did not make."""


REPLACED = "the object was replaced while it was being read, or has changed since it was listed"
EXISTS = "it exists already"
NO_RANGES = (
    "the server does not give ranges of the stored bytes (it ignores the Range header, or "
    "compresses or inflates its replies); download the file instead"
)
_CREDENTIALS = {
    b"s3": "AWS_ACCESS_KEY_ID or AWS_PROFILE",
    b"gs": "GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`",
    b"az": "AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_CONNECTION_STRING, or run `az login`",
}
_WEB_CREDENTIALS = "its password, whether it has expired, and configure(http_headers=...)"
_ENDPOINTS = {
    b"s3": "AWS_ENDPOINT_URL and AWS_REGION",
    b"gs": "GOOGLE_BASE_URL",
    b"az": "AZURE_STORAGE_ENDPOINT",
}
_EXPIRED = Code.PERMISSION_DENIED, "the credentials have expired; renew them"
_ARCHIVED = Code.FAILED_PRECONDITION, "the object is archived; restore it to an online tier first"
# Error codes in a reply's body that mean something other than their HTTP status suggests.
_BY_ERROR_CODE = {
    "ExpiredToken": _EXPIRED,
    "TokenRefreshRequired": _EXPIRED,
    "InvalidToken": (Code.PERMISSION_DENIED, "the session token is invalid; renew it"),
    "RequestTimeTooSkewed": (Code.PERMISSION_DENIED, "this machine's clock is wrong; set it"),
    "UserProjectMissing": (
        Code.PERMISSION_DENIED,
        "the requester pays for this bucket; name the project in GOOGLE_CLOUD_QUOTA_PROJECT",
    ),
    "BlobArchived": _ARCHIVED,
    "InvalidObjectState": _ARCHIVED,
    "BlobBeingRehydrated": (
        Code.FAILED_PRECONDITION,
        "the object is archived, and still being restored; try again later",
    ),
}
_TRANSIENT_ERROR_CODES = (
    "ConditionalRequestConflict",
    "IncompleteBody",
    "OperationAborted",
    "RequestTimeout",
)


def status_of(error: Exception) -> int:
    """The HTTP status behind an error, or 0."""
    found = re.search(r"status(?: code)?: (\d{3})", str(error))
    return int(found[1]) if found else 0


def error_code_of(error: Exception) -> str:
    """The name that the reply's body gives the error, such as "NoSuchKey"."""
    found = re.search(r"<Code>(\w{1,60})</Code>", str(error))
    return found[1] if found else ""


def _library_text(error: Exception) -> str:
    """Leaves out addresses, so that the words of a key are not taken for the library's."""
    is_generic = type(error).__name__ in ("GenericError", "NetworkError")
    return re.sub(r"(https?://|url: )\S+", "", str(error)) if is_generic else ""


def is_wrong_region(error: Exception) -> bool:
    codes = "AuthorizationHeaderMalformed", "IllegalLocationConstraintException"
    is_redirect = status_of(error) in (301, 307) or "without LOCATION" in _library_text(error)
    return is_redirect or error_code_of(error) in codes


def is_unusable_reply(error: Exception) -> bool:
    """Whether obstore got a successful reply, but not the range or the headers that it needs."""
    signs = "non-partial|NotPartial|Range|Content-Length|MissingEtag|Requested .* got"
    return not status_of(error) and re.search(signs, _library_text(error)) is not None


def is_token_failure(error: Exception) -> bool:
    """Whether the request failed before it was sent, for lack of a token."""
    if type(error).__name__ == "UnauthenticatedError":
        return re.search(r"External \w+ credential provider", str(error)) is not None
    return re.search("token request|TokenRequest|AzureCli", _library_text(error)) is not None


def is_missing(error: Exception) -> bool:
    has_sign = status_of(error) == 404 or "NotFound" in type(error).__name__
    return has_sign and not is_token_failure(error)


def is_not_implemented(error: Exception) -> bool:
    named = "NotImplemented" in (error_code_of(error), type(error).__name__.removesuffix("Error"))
    return named or status_of(error) == 501


def is_bad_key(error: Exception) -> bool:
    """Whether a key that was asked for or listed is one that obstore cannot represent."""
    if isinstance(error, ValueError):
        return str(error).startswith("Could not parse path")
    return type(error).__name__ == "InvalidPathError"


def explain(path: bytes, error: Exception, has_answered: bool) -> BucketError:
    """The library's own text is never passed on: it quotes addresses and the server's replies.

    Args:
        path: What was asked for.
        error: What the request raised.
        has_answered: Whether this server has ever answered. Losing it is then transient.
    """
    if isinstance(error, RequestError):
        return BucketError(path, error.code, str(error))
    scheme = path.partition(b":")[0]
    if is_token_failure(error):
        code = Code.DEADLINE_EXCEEDED if has_answered else Code.PERMISSION_DENIED
        reason = f"no access token could be obtained; check {_CREDENTIALS.get(scheme)}"
        return BucketError(path, code, reason)
    return BucketError(
        path, *(_explain_reply(scheme, error) or _explain_other(scheme, error, has_answered))
    )


def _explain_reply(scheme: bytes, error: Exception) -> tuple[Code, str] | None:
    """None if the server sent no error reply."""
    kind, status, name = type(error).__name__, status_of(error), error_code_of(error)
    detail, endpoint = f" ({name})" if name else "", _ENDPOINTS.get(scheme, "the address")
    if name in _BY_ERROR_CODE:
        code, reason = _BY_ERROR_CODE[name]
        return code, reason + detail
    if scheme == b"s3" and is_wrong_region(error):
        return Code.FAILED_PRECONDITION, f"the bucket is in another region; check {endpoint}"
    if is_missing(error):
        return Code.NOT_FOUND, f"no such object or bucket{detail}; check the name and {endpoint}"
    if status in (401, 403) or kind in ("PermissionDeniedError", "UnauthenticatedError"):
        reason = f"access is denied{detail}; check {_CREDENTIALS.get(scheme, _WEB_CREDENTIALS)}"
        if scheme == b"s3" and name in ("", "AccessDenied"):  # S3 has no error code for this case.
            reason += ". If the requester pays for this bucket, set AWS_REQUEST_PAYER=true"
        return Code.PERMISSION_DENIED, reason
    if is_not_implemented(error):
        return Code.FAILED_PRECONDITION, f"the server does not support this request{detail}"
    if status in (408, 429) or status >= 500 or name in _TRANSIENT_ERROR_CODES:
        return Code.DEADLINE_EXCEEDED, f"the server keeps answering {status}{detail}"
    # obstore gives every 409 this type, whatever the conflict is.
    if kind == "AlreadyExistsError" and (status != 409 or not name or "AlreadyExists" in name):
        return Code.ALREADY_EXISTS, EXISTS
    if status in (412, 416) or kind == "PreconditionError":
        return Code.FAILED_PRECONDITION, REPLACED
    if status:
        return Code.FAILED_PRECONDITION, f"the server answers {status}{detail}; check {endpoint}"
    return None


def _explain_other(scheme: bytes, error: Exception, has_answered: bool) -> tuple[Code, str]:
    if is_unusable_reply(error):
        return Code.FAILED_PRECONDITION, NO_RANGES
    if is_bad_key(error):
        reason = (
            'a key here has "//", a control character, or a part that is "." or "..", which '
            "obstore can neither read nor list; rename that object"
        )
        return Code.INVALID_ARGUMENT, reason
    if not (text := _library_text(error)):
        return Code.INVALID_ARGUMENT, f"this name or a setting is invalid ({type(error).__name__})"
    if re.search("InvalidCertificate|CERTIFICATE_VERIFY_FAILED", text):
        variable = "AWS_CA_BUNDLE" if scheme == b"s3" else "SSL_CERT_FILE"
        reason = f"the server's certificate is not trusted; name its authority's in {variable}"
        return Code.FAILED_PRECONDITION, reason
    if has_answered:
        return Code.DEADLINE_EXCEEDED, "the connection keeps breaking or timing out"
    endpoint = _ENDPOINTS.get(scheme, "the address")
    return Code.FAILED_PRECONDITION, f"no usable answer from the server; check {endpoint}"
