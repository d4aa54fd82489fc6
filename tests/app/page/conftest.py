"""Chromium, driven by Playwright, against a service on loopback."""

import os
import shutil
import threading
import time

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from app.main import app

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    names = [os.environ["CHROMIUM"]] if "CHROMIUM" in os.environ else ["chromium", "chromium-browser"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        stop = pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip
        stop("the page is not tested: no browser; put chromium on PATH, or name one in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, OFFLINE, "--no-proxy-server"])


@pytest.fixture(scope="module")
def watched(browser):
    """One page for all tests, since a new one takes most of a second, and what has gone wrong in it."""
    server = uvicorn.Server(uvicorn.Config(app, "127.0.0.1", 0, log_config=None))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    while thread.is_alive() and not server.started:
        time.sleep(0.02)
    origin = f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    with browser.new_context(base_url=origin, permissions=["clipboard-read", "clipboard-write"]) as context:
        page, troubles = context.new_page(), []
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Failed to load" in line.text or troubles.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(origin + "/") or troubles.append(sent.url))
        yield page, troubles
    server.should_exit = True
    thread.join()


@pytest.fixture
def page(watched):
    """Every test also fails on a script error, a breach of the policy, a dialog or a foreign request."""
    page, troubles = watched
    troubles.clear()
    page.set_viewport_size({"width": 1200, "height": 700})
    yield page
    page.unroute_all()
    assert troubles == []
