import subprocess
import sys

import pytest
from fuzz import DATA, TARGETS, faults

from drivewm.sim.maps.generator import generate_town

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
import drivewm
from drivewm.api.config import load_config
for path in sys.argv[1:]:
    try:
        (load_config if path.endswith("yaml") else drivewm.inspect)(path)
        print(path, "was taken")
    except drivewm.InputError as error:
        print(error)
"""


def laughs(first, repeat, levels=12):
    return "\n".join(
        [f"a0: &a0 {first}", *(f"a{n + 1}: &a{n + 1} {repeat(f'*a{n}, ' * 9)}" for n in range(levels))]
    )


def heap_of_lanes():
    """A junction of 400 lanes in one place, each of which conflicts with all others."""
    road = (
        '<road id="{}" length="200" junction="1"><planView>'
        '<geometry s="0" x="0" y="0" hdg="0" length="200"><line/>'
        '</geometry></planView><lanes><laneSection s="0"><right><lane id="-1" type="driving">'
        '<width sOffset="0" a="3"/></lane></right></laneSection></lanes></road>'
    )
    return f"<OpenDRIVE>{''.join(map(road.format, range(400)))}</OpenDRIVE>"


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 9}">' for n in range(12))
PAST_A_LIMIT = {
    "large.json": (65 << 20, "limit of 64 MB"),
    "large.xml": (65 << 20, "limit of 64 MB"),
    "large.xodr": (257 << 20, "limit of 256 MB"),
    "large.yaml": (65 << 10, "limit of 64 kB"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "deep.xml": ("<routes>" * 100_000 + "</routes>" * 100_000, "deeper than the limit of 32"),
    "deep.yaml": ("a: " + "[" * 40 + "]" * 40, "deeper than the limit of 32"),
    "deeper.yaml": ("a: " + "[" * 1500, "nested too deeply"),
    "circular.yaml": ("a: &a [*a]", "deeper than the limit of 32"),
    "aliases.yaml": (laughs("[1]", "[{}]".format), "limit of 100,000 values"),
    "merges.yaml": (laughs("{x: 1}", "{{<<: [{}]}}".format), "unknown key"),
    "entities.xml": (f'<!DOCTYPE r [<!ENTITY e0 "ha">{ENTITIES}]><routes>&e12;</routes>', "XML entities"),
    "tags.xodr": ("<OpenDRIVE>" + "<a/>" * 6_000_000, "limit of 6,000,000 tags"),
    "long.xodr": (
        generate_town(1).replace('length="', 'length="999', 1).replace('length="999', 'length="9999'),
        "limit",
    ),
    "heap.xodr": (heap_of_lanes(), "lie on top of each other"),
}


def test_input_past_a_limit_is_refused_within_a_gigabyte(tmp_path):
    for name, (content, _) in PAST_A_LIMIT.items():
        with (tmp_path / name).open("w") as file:
            file.truncate(content) if isinstance(content, int) else file.write(content)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *PAST_A_LIMIT], cwd=tmp_path, capture_output=True, text=True
    )
    assert not done.stderr
    for line, (name, (_, cause)) in zip(done.stdout.splitlines(), PAST_A_LIMIT.items(), strict=True):
        assert name in line and cause in line


@pytest.mark.parametrize("target", TARGETS)
def test_damaged_input_works_or_gets_one_line(target, tmp_path):
    if target == "kitti" and not DATA.is_dir():
        pytest.skip("no real data; point DRIVEWM_TEST_DATA at it")
    assert [fault for fault in faults(target, range(25), tmp_path) if "slow" not in fault] == []
