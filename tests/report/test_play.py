import threading
from http.client import HTTPConnection

import pytest
import torch

from drivewm import InputError
from drivewm.api.play import play_server

MARKUP = '"><img id="injected" src=x onerror="boom()"></script>'


@pytest.fixture(scope="module")
def server():
    with play_server(port=0) as server:
        captions = server.ride.model.captions
        rain = captions.embed(["rain at night"])[0]

        def embed(texts):  # instead of T5, which would be a download
            if "refuse" in texts:
                raise InputError(f"text {MARKUP}: too long")
            return torch.stack([rain] * len(texts))

        captions.embed = embed
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def wait_for_frames(page, count):
    later = int(page.text_content("#frames")) + count
    page.wait_for_function(f"+document.getElementById('frames').value >= {later}")


def test_the_keys_steer_and_the_prompt_stays_text(server, page):
    page.goto(server.url)
    wait_for_frames(page, 2)
    page.wait_for_function("document.getElementById('view').naturalWidth > 500")  # it is 0 while a frame loads
    page.keyboard.down("ArrowDown")
    wait_for_frames(page, 6)
    page.keyboard.up("ArrowDown")
    assert server.ride.speed == 0
    page.keyboard.press("ArrowUp")
    wait_for_frames(page, 3)
    assert server.ride.speed > 0

    for text in (MARKUP, "refuse"):
        page.fill("#text", text)
        page.keyboard.press("Enter")
        wait_for_frames(page, 3)
    assert server.ride.text == page.text_content("#told") == MARKUP
    assert MARKUP in page.text_content("#problem") and not page.locator("#injected").count()

    page.click("#restart")
    wait_for_frames(page, 2)
    assert server.ride.speed == 8


def test_left_turns_the_model_left(server):
    server.ride.restart()
    for keys, sign in ((["left"], 1), (["right"], -1), (["left", "right"], 0)):
        server.ride.step(keys, "")
        assert server.ride._rollout.state.past.action[0, -1, 1].sign() == sign


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        ("{}", {}, 200),
        ("{}", {"Host": "elsewhere.example"}, 403),
        ("{}", {"Origin": "http://elsewhere.example"}, 403),
        ('{"keys": ["jump"]}', {}, 400),
        ("[", {}, 400),
        ("", {"Content-Length": str(1 << 30)}, 400),
    ],
)
def test_it_answers_only_its_own_page(server, body, headers, status):
    assert server.server_address[0] == "127.0.0.1"
    connection = HTTPConnection(*server.server_address)
    connection.request("POST", "/step", body, headers)
    assert connection.getresponse().status == status


def test_a_taken_port_is_named(server):
    with pytest.raises(InputError, match=f"--port {server.server_port}: Address already in use"):
        play_server(port=server.server_port)
