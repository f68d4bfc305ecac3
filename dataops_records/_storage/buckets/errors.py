"""What went wrong with a request, in words that name the cure and hold no secret."""

import re
from enum import IntEnum


class Code(IntEnum):
    """TensorFlow's numbers."""

    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4  # For all that may pass. TensorFlow turns Unavailable into Internal.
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


REPLACED = "the object was replaced while it was being read"
_CREDENTIALS = {
    b"s3": "AWS_ACCESS_KEY_ID or AWS_PROFILE",
    b"gs": "GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`",
    b"az": "AZURE_STORAGE_ACCOUNT_KEY, or run `az login`",
}
_ENDPOINTS = {
    b"s3": "AWS_ENDPOINT_URL and AWS_REGION",
    b"gs": "GOOGLE_BASE_URL",
    b"az": "AZURE_STORAGE_ENDPOINT",
}


def status_of(error: Exception) -> int:
    """The HTTP status behind one of obstore's errors, or 0."""
    found = re.search(r"status(?: code)?: (\d{3})", str(error))
    return int(found[1]) if found else 0


def explain(path: bytes, error: Exception, has_answered: bool) -> BucketError:
    """The library's own text is never passed on: it quotes addresses and the server's replies.

    Args:
        path: What was asked for.
        error: What obstore raised.
        has_answered: Whether this server has ever answered, so that losing it may pass.
    """
    scheme, kind, status = path.partition(b":")[0], type(error).__name__, status_of(error)
    # The words of a key must not pass for the library's.
    text = re.sub(r"https?://\S+", "", str(error)) if kind == "GenericError" else ""
    detail = (
        f" ({found[1]})" if (found := re.search(r"<Code>(\w{1,60})</Code>", str(error))) else ""
    )
    endpoint = _ENDPOINTS.get(scheme, "the address")

    def verdict() -> tuple[Code, str]:
        if "edirect" in text or re.search(
            "AuthorizationHeaderMalformed|LocationConstraint", detail
        ):
            return Code.FAILED_PRECONDITION, f"it is in another region or place; check {endpoint}"
        if status == 404 or "NotFound" in kind:
            return (
                Code.NOT_FOUND,
                f"no such object or bucket{detail}; check the name and {endpoint}",
            )
        if status in (401, 403) or kind in ("PermissionDeniedError", "UnauthenticatedError"):
            cure = _CREDENTIALS.get(scheme, "whether the address has expired")
            return Code.PERMISSION_DENIED, f"access is denied{detail}; check {cure}"
        if kind == "AlreadyExistsError":
            return Code.ALREADY_EXISTS, "it exists already"
        if status in (412, 416) or kind == "PreconditionError":
            return Code.FAILED_PRECONDITION, REPLACED
        if not status and re.search(
            "non-partial|NotPartial|Range|Content-Length|Requested .* got", text
        ):
            reason = (
                "the server does not give ranges of the stored bytes; download the file instead"
            )
            return Code.FAILED_PRECONDITION, reason
        if status in (408, 429) or status >= 500:
            return Code.DEADLINE_EXCEEDED, f"the server keeps answering {status}{detail}"
        if status:
            return (
                Code.FAILED_PRECONDITION,
                f"the server answers {status}{detail}; check {endpoint}",
            )
        if kind != "GenericError":
            return Code.INVALID_ARGUMENT, f"obstore refuses this name or its settings ({kind})"
        if has_answered:
            return Code.DEADLINE_EXCEEDED, "the connection keeps breaking or timing out"
        return Code.FAILED_PRECONDITION, f"no usable answer from the server; check {endpoint}"

    return BucketError(path, *verdict())
