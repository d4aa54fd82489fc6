"""What the tests of the page do again and again."""

import pytest
from playwright.sync_api import expect


def settled(page):
    page.wait_for_selector("[role=tabpanel]:not([hidden]) .cards[aria-busy=false]", state="attached")
    return page.get_by_role("tabpanel")


def visit(page, address=""):
    page.goto("/" + address)
    return settled(page)


def control(panel, label):
    return panel.get_by_label(label, exact=True)


def error_beside(panel, label):
    return control(panel, label).locator("xpath=../p[@class='error']")


def copied(page, button):
    button.click()
    expect(page.get_by_role("button", name="Copied").last).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def extent(mark, within):
    """Where an element starts and ends, as shares of another's width."""
    inner, outer = mark.bounding_box(), within.bounding_box()
    start = (inner["x"] - outer["x"]) / outer["width"]
    return pytest.approx((start, start + inner["width"] / outer["width"]), abs=0.01)
