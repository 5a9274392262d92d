"""The check that every stored format shares."""

from drcn_engine.errors import InputError


def check_format(name: object, version: int, newest: int) -> None:
    """Refuse a file or node that a later drcn wrote. `name` starts the message."""
    if version > newest:
        raise InputError(f"{name} is format {version}, but this drcn reads up to {newest}. Update drcn.")
