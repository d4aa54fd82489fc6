"""What the page draws of a schedule, an overrun and an estimate, and the API's own page."""

import pytest
from playwright.sync_api import expect

import tiling
from tests.app.page.steps import extent, visit

SOFTMAX = "#plan?op=softmax&shape=4096,1024&dtype=float32"


def mock_plan(page, unit, tiles, tile, tail, schedule):
    """Four small cores, each with `tiles` whole tiles and a tail."""
    span = tiles * tile + tail
    run = {"kind": "small", "first_core": 0, "cores": 4, "start": 0, "stride": span, "span": span}
    run |= {"tiles": tiles, "tile": tile, "tail": tail, "dropped": 0}
    reply = tiling.plan("softmax", [4096, 1024], "float32").to_dict()
    reply["partition"]["unit"] = unit
    reply["coverage"] = {"elements": 4 * span, "end": 4 * span, "runs": [run], "marks": []}
    reply.pop("schedule", None)
    page.route(
        "**/v1/plan", lambda route: route.fulfill(json=reply | ({"schedule": schedule} if schedule else {}))
    )
    page.goto("about:blank")
    return visit(page, SOFTMAX)


def schedule_of(tiles, passes, elements, reduction):
    rows, columns = {"name": "rows", "size": 4096}, {"name": "columns", "size": 1024}
    axes = [rows | {"tile": tiles[0]}, columns | {"tile": tiles[1]}]
    small, big = {"passes": passes, "elements": elements}, {"passes": 0, "elements": 0}
    return {"axes": axes, "unit": "rows", "big": big, "small": small, "reduction": reduction}


def test_a_schedule_is_drawn_in_rows_elements_and_passes(page):
    panel = mock_plan(page, "row", 7, 12, 2, schedule_of((12, 1024), 8, 88064, "row in UB"))
    expect(panel.locator(".kind")).to_contain_text("86 rows, 88,064 elements, 8 passes")
    expect(panel.locator(".cut")).to_contain_text("rows: 4,096, 12 in a pass; columns: 1,024, all in a pass.")
    expect(panel.locator(".axis")).to_contain_text("344 rows")
    core = panel.locator(".core").first
    assert extent(core.locator(".tail"), core.locator(".bar")) == (84 / 86, 1)


def test_a_streamed_row_shows_each_of_its_passes(page):
    panel = mock_plan(page, "row", 0, 1, 1, schedule_of((1, 28), 37, 1024, "streamed"))
    expect(panel.locator(".kind")).to_contain_text("1 row, 1,024 elements, 37 passes")
    expect(panel.locator(".cut")).to_contain_text("streams through UB")
    width = panel.locator(".loops").first.evaluate(
        "(bar) => parseFloat(bar.style.getPropertyValue('--loop'))"
    )
    assert width == pytest.approx(100 / 37, abs=0.01)
    expect(panel.locator(".tail")).to_have_count(0)


def test_without_a_schedule_the_unit_is_named_and_explained(page):
    panel = mock_plan(page, "box", 1, 1, 1, None)
    expect(panel.locator(".kind")).to_contain_text("2 boxes, 1 at a time")
    expect(panel.locator(".cut")).to_contain_text("A box is")


def test_the_time_is_shown_by_pipe(page):
    pipes = visit(page, SOFTMAX).locator(".pipes")
    parts = tiling.estimate(tiling.plan("softmax", [4096, 1024], "float32")).parts_us
    for name, label in (("load", "copy in"), ("vector", "vector"), ("store", "copy out")):
        line = pipes.locator("tr", has_text=label)
        assert float(line.locator("td").last.inner_text().split()[0]) == pytest.approx(parts[name], rel=0.01)
        share = line.locator("i").evaluate("(bar) => parseFloat(bar.style.width)")
        assert share == pytest.approx(100 * parts[name] / max(parts.values()), abs=0.01)


def test_an_overrun_from_rounding_is_drawn(page):
    # 1,001 halves are 7 short of whole 32 B blocks.
    panel = visit(page, "#plan?op=relu&shape=1001&dtype=float16&platform=Ascend310P3")
    expect(panel.locator(".faults")).to_have_text("overrun 7 elements past the end, in [1,001 .. 1,008)")
    assert extent(panel.locator(".tensor .past_end"), panel.locator(".tensor")) == (1001 / 1008, 1)
    expect(panel.locator(".core .past_end")).to_have_count(1)


def test_the_api_docs_work_offline(page):
    page.goto("/docs")
    page.locator(".opblock-summary-path[data-path='/v1/plan']").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("tiling_data")
