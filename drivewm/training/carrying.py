"""Bringing the stages of the run that is fine-tuned into the new run, wherever they still fit."""

import shutil
from collections.abc import Collection

from drivewm.core.checkpoint import CAPTIONS, Header, Run, read_header, rewrite_header
from drivewm.core.files import replacing
from drivewm.training.config import OF_SENSOR, STAGES


def _headers(run: Run) -> dict[str, Header]:
    """Parents come before their children."""
    return {stage: read_header(run.path(stage)) for stage in STAGES if run.path(stage).is_file()}


def _parents_in(headers: dict[str, Header], header: Header) -> dict[str, str]:
    return {parent: headers[parent].identity for parent in header.provenance.parents if parent in headers}


def is_replaceable(stage: str, run: Run) -> bool:
    """Whether the run's checkpoint is only a copy of another run's, and nothing here was trained on it."""
    if not (run.path(stage).is_file() and read_header(run.path(stage)).carried):
        return False
    return all(header.carried or stage not in header.provenance.parents for header in _headers(run).values())


def drop_outdated_copies(run: Run) -> None:
    headers = _headers(run)
    for stage, header in list(headers.items()):
        if header.carried and _parents_in(headers, header) != header.provenance.parents:
            run.path(stage).unlink()
            del headers[stage]


def carry_stages(run: Run, start: Run, trained: Collection[str] = (), kept_sensor: str | None = None) -> list[str]:
    """Copy each stage that is not `trained` here, if its parents are unchanged. Returns those that do not fit.

    The stages of a `kept_sensor` also fit a new tokenizer, since its part for that sensor is the old one's.
    """
    if (start.folder / CAPTIONS).is_file() and not (run.folder / CAPTIONS).exists():
        with replacing(run.folder / CAPTIONS) as scratch:
            shutil.copyfile(start.folder / CAPTIONS, scratch)
    present, misfits = _headers(run), []
    for stage, header in _headers(start).items():
        if stage in trained or stage in present:
            continue
        parents, wanted = _parents_in(present, header), header.provenance.parents
        if parents == wanted or (
            parents.keys() == wanted.keys() and stage in OF_SENSOR.get(kept_sensor or "", ())
        ):
            provenance = header.provenance.model_copy(update={"parents": parents})
            present[stage] = header.model_copy(update={"provenance": provenance, "carried": True})
            rewrite_header(start.path(stage), run.path(stage), present[stage])
        else:
            misfits.append(stage)
    return misfits
