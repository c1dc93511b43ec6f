"""What a response's transport knows about it, beyond its bytes."""

from typing import Any

from .._model.errors import StreamError
from .._model.secrets import Secrets


class Origin:
    """By itself it stands for bytes from nowhere in particular."""

    request_id: str | None = None

    @property
    def secrets(self) -> Secrets:
        """Gateways quote the credentials that they were sent."""
        return Secrets()

    def explain(self, error: StreamError) -> None:
        """Make the response's error ready to be shown."""
        self.secrets.clean_error(error)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a parser takes neither the connection nor its credentials along."""
        return Origin, (), {"request_id": self.request_id}


UNKNOWN = Origin()
