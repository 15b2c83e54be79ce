import json
import os
import pickle
from collections.abc import Sequence
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import drivewm
from drivewm import InputError
from drivewm.api.arguments import taking_single_items
from drivewm.core.files import claim, fresh, read_json, replacing
from drivewm.core.scenario_file import read_scenarios
from drivewm.core.settings import PRESETS
from drivewm.core.yaml_files import parse_yaml


@pytest.mark.parametrize("name", [".", "../link", "../dangling", "../new/folder"])
def test_a_folder_is_filled_wherever_its_name_leads(name, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    (tmp_path / "link").symlink_to("here")
    (tmp_path / "dangling").symlink_to("absent")
    monkeypatch.chdir(tmp_path / "here")
    with pytest.raises(KeyError), replacing(fresh(Path(name))) as scratch:
        scratch.mkdir()
        (scratch / "half").touch()
        raise KeyError
    with replacing(fresh(Path(name))) as scratch:
        (scratch / "inner").mkdir(parents=True)
        (scratch / "file").touch()
    assert sorted(path.name for path in Path(name).iterdir()) == ["file", "inner"]
    assert (tmp_path / "link").is_symlink() and (tmp_path / "dangling").is_symlink()
    with pytest.raises(InputError, match="already exists"):
        fresh(Path(name))


def test_a_link_to_a_file_is_replaced_and_its_target_kept(tmp_path):
    (tmp_path / "theirs").write_text("theirs")
    (tmp_path / "link").symlink_to("theirs")
    with replacing(tmp_path / "link") as scratch:
        scratch.write_text("ours")
    assert [(tmp_path / name).read_text() for name in ("theirs", "link")] == ["theirs", "ours"]


def test_only_files_that_are_open_for_writing_are_flushed(tmp_path, monkeypatch):
    """Windows refuses any other handle, as a write of nothing does everywhere."""
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda handle: flushed.append(os.write(handle, b"")))
    with replacing(tmp_path / "file") as scratch:
        scratch.write_text("copy")
        scratch.chmod(0o444)
    with replacing(tmp_path / "folder") as scratch:
        scratch.mkdir()
    assert flushed == [0] and (tmp_path / "file").read_text() == "copy"


def test_the_presets_need_no_link():
    assert not PRESETS.is_symlink() and (PRESETS / "suites" / "dev.json").is_file()


@pytest.mark.parametrize("note", [None, '{"mine": 1}'])
def test_a_restart_removes_nothing_of_the_users(note, tmp_path):
    (tmp_path / "results").write_text("mine")
    if note:
        (tmp_path / "job.json").write_text(note)
    with pytest.raises(InputError, match="use another --out"):
        claim(tmp_path, "job.json", {"seed": 0}, ["results"], restart=True)
    assert (tmp_path / "results").read_text() == "mine"


@given(keys=st.lists(st.sampled_from("abcdef"), max_size=4), depth=st.integers(0, 2))
def test_a_key_is_read_once_or_refused(keys, depth, tmp_path_factory):
    text = '{"in": [' * depth + "{" + ", ".join(f'"{key}": {n}' for n, key in enumerate(keys)) + "}" + "]}" * depth
    path = tmp_path_factory.getbasetemp() / "keys.json"
    path.write_text(text)
    for read in (lambda: read_json(path), lambda: parse_yaml(text, path)):
        if len(set(keys)) == len(keys):
            assert read() == json.loads(text)
        else:
            with pytest.raises(InputError, match=r"keys\.json: .*the key '.' is given twice"):
                read()


@given(st.dictionaries(st.text("ab", min_size=1), st.integers() | st.floats(allow_nan=False) | st.text("01:. ")))
def test_yaml_reads_back_what_was_written(values):
    assert parse_yaml(yaml.safe_dump(values), "file") == values


def test_yaml_means_what_it_seems_to():
    assert parse_yaml("[010, 1:30, 1_000, 0x10]", "file") == [10, "1:30", 1000, 16]
    assert parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, x: 3}", "file")["b"] == {"x": 3, "y": 2}
    with pytest.raises(InputError, match=r"^file: line 2: found character '\\t'"):
        parse_yaml("a:\n\tb: 1", "file")


def test_a_scenario_files_words_may_have_capitals(tmp_path):
    hazard = {"kind": "CUT_IN", "at": 5, "vehicle": " Truck"}
    scenario = {"name": "a", "town": "gen-1", "waypoints": [{"x": 0, "y": 0}] * 2, "hazards": [hazard]}
    path, values = tmp_path / "mine.json", {"format": "drivewm-scenarios", "scenarios": [scenario]}
    path.write_text(json.dumps(values | {"version": 1}))
    assert read_scenarios(path)[0].hazards[0].vehicle == "truck"
    path.write_text(json.dumps(values | {"version": "1"}))
    with pytest.raises(InputError, match="its version must be a number"):
        read_scenarios(path)


@pytest.mark.parametrize(
    ("given_", "taken"),
    [
        ("rain", ("rain",)),
        (Path("a"), (Path("a"),)),
        (0.1, (0.1,)),
        (["a", "b"], ("a", "b")),
        ("", ()),
        (None, ()),
    ],
)
def test_one_item_stands_for_a_list_of_it(given_, taken):
    def function(items: Sequence[str], text: str = ""):
        return items, text

    assert taking_single_items(function)(given_, text="rain") == (taken, "rain")


def test_public_functions_take_one_item_and_can_be_pickled():
    first = drivewm.load_routes("dev", limit=1)
    assert drivewm.load_routes("dev", towns=first[0].town, limit=1) == first
    assert pickle.loads(pickle.dumps(drivewm.load_routes)) is drivewm.load_routes
