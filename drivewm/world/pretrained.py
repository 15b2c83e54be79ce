"""Loading models from the Hugging Face hub, or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager

from drivewm.core.errors import InputError


@contextmanager
def loading_pretrained(name: str, setting: str) -> Iterator[None]:
    from transformers import logging

    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"model {name}: {cause} ({setting} takes a hub name or a folder)") from error
