"""Holds a request's texts to their limits, and takes out what nothing can encode."""

from groundcall import settings
from groundcall.errors import BadInputError, TooLargeError


def printable(text: str) -> str:
    """JSON can carry half a surrogate pair, which nothing can encode."""
    return text.encode(errors="replace").decode().replace("\0", " ")


def clean_query(query: str) -> str:
    if len(query) > settings.MAX_QUERY_CHARACTERS:
        raise TooLargeError(
            f"`query` has {len(query):,} characters, and the limit is {settings.MAX_QUERY_CHARACTERS:,}."
            " Ask for less, and send code as `context`."
        )
    if not (query := " ".join(printable(query).lstrip("\ufeff").split())):
        raise BadInputError("`query` is empty. Say what the call should do.")
    return query


def clean_context(context: str) -> str:
    context = printable(context).lstrip("\ufeff")
    if len(context.encode()) > settings.MAX_CODE_BYTES:
        raise TooLargeError(
            f"`context` is over the limit of {settings.MAX_CODE_BYTES:,} bytes. Send less of it."
        )
    return context.replace("\r\n", "\n")
