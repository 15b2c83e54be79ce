"""Reading XML with messages that name the element."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, indent, tostring

from drivewm.core.errors import InputError, reading
from drivewm.core.files import replacing

MOST_TAGS, DEEPEST = 6_000_000, 32


def parse_xml(text: str | bytes, source: str, root_tag: str) -> Element:
    raw = text.encode(errors="replace") if isinstance(text, str) else text
    if raw.count(b"<") > MOST_TAGS:
        raise InputError(f"{source}: has more than the limit of {MOST_TAGS:,} tags")
    if b"<!ENTITY" in raw.replace(b"\0", b""):  # a few can stand for more than any memory
        raise InputError(f"{source}: declares XML entities, which are not supported")
    with reading(source, ParseError, LookupError):
        root = fromstring(text)
    level = [root]
    for _ in range(DEEPEST):
        for element in level:
            element.tag = element.tag.rpartition("}")[2]  # OpenDRIVE 1.6 has a namespace
        level = [child for element in level for child in element]
    if level:
        raise InputError(f"{source}: its elements nest deeper than the limit of {DEEPEST}")
    if root.tag != root_tag:
        raise InputError(f"{source}: expected <{root_tag}>, found <{root.tag}>")
    return root


def text_of(element: Element, name: str, place: str) -> str:
    value = element.get(name)
    if value is None:
        raise InputError(f"{place}: <{element.tag}> has no {name}")
    return value.strip()


def number_of(
    element: Element, name: str, place: str, default: float | None = None, largest: float = 1e7
) -> float:
    if default is not None and name not in element.attrib:
        return default
    text = text_of(element, name, place)
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) <= largest:
        raise InputError(f"{place}: <{element.tag}> has {name}={text!r}, which is not a number within {largest:g}")
    return value


def add(parent: Element, path: str, **attributes: object) -> Element:
    """New elements, each inside the last, as in "a/b/c". The innermost gets the attributes, and is returned."""
    for tag in path.split("/"):
        parent = SubElement(parent, tag)
    parent.attrib.update({name: str(value) for name, value in attributes.items()})
    return parent


def write_xml(path: Path, root: Element) -> None:
    indent(root)
    with replacing(path) as scratch:
        scratch.write_bytes(tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")
