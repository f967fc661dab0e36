"""Every error that this package raises on purpose."""

from consequa_x.credentials import without_credentials


class ConsequaError(Exception):
    """Base of all our errors. The message names the place and what to do."""

    def __init__(self, *args: object) -> None:
        # Any message may quote a user's file, and a mistake can put a password anywhere in that.
        super().__init__(*(without_credentials(each) if isinstance(each, str) else each for each in args))


class ConsequaTypeError(ConsequaError, TypeError):
    """A value has the wrong type, or something read-only was changed."""


class ValidationError(ConsequaError, ValueError):
    """Input is malformed, missing or inconsistent."""


class SchemaVersionError(ValidationError):
    """A trace is in a schema version that this release does not read as it is."""


class ContractError(ConsequaError, ValueError):
    """A contract cannot be checked as written."""


class ReceiptError(ConsequaError, ValueError):
    """A verifier's receipt is not about the action, contract or readbacks that it was given."""


class RecorderError(ConsequaError, ValueError):
    """A recorder was asked for something that its history does not allow."""


class InsufficientEvidenceError(ConsequaError, ValueError):
    """A study has no usable draw to estimate from."""


class PolicyError(ConsequaError, ValueError):
    """A policy failed, or answered with something that is not a decision."""


class MissingExtraError(ConsequaError, ImportError):
    """An optional feature is not installed."""
