"""What the page draws of a schedule, an overrun and an estimate, and the API's own page."""

import pytest
from playwright.sync_api import expect

import tiling
from tests.app.page.steps import extent, visit

SOFTMAX = "#plan?op=softmax&shape=4096,1024&dtype=float32"


def scheduled(page, op, shapes, tile=None, **attrs):
    """The page for a request, and the plan that it draws."""
    query = "".join(f"&shape={shape}&dtype=float32" for shape in shapes) + f"&cores=4&tile={tile or ''}"
    query += "".join(f"&attrs.{name}={value}" for name, value in attrs.items())
    inputs = [{"shape": shape, "dtype": "float32"} for shape in shapes]
    plan = tiling.plan(op, inputs=inputs, attrs=attrs, cores=4, tile=tile)
    return visit(page, f"#plan?op={op}{query}"), plan.to_dict()["schedule"]


@pytest.mark.parametrize(
    ("op", "shapes", "attrs"),
    [
        ("softmax", ["4096,1024"], {}),
        ("reduce_sum", ["4096,1024"], {"axes": 1}),
        ("add", ["4096,1024", "4096,1"], {}),
        ("fused", ["4096,1024", "1024"], {"expr": "x0 * rsqrt(reduce_mean(x0 * x0, -1)) * x1"}),
    ],
)
def test_a_schedule_is_drawn_in_rows_elements_and_passes(page, op, shapes, attrs):
    panel, _ = scheduled(page, op, shapes, tile=4096, **attrs)
    expect(panel.locator(".kind")).to_contain_text(
        "cores 0\u20133: 1,024 rows, 1,048,576 elements, 256 passes"
    )
    cut = "sees 4,096 rows \u00d7 1,024 columns, and a pass takes up to 4 rows \u00d7 1,024 columns."
    expect(panel.locator(".cut")).to_contain_text(cut)
    expect(panel.locator(".cut")).to_contain_text("A tile is what one pass takes.")
    expect(panel.locator(".tail")).to_have_count(0)


def test_a_streamed_row_shows_each_of_its_passes(page):
    panel, schedule = scheduled(page, "softmax", ["4,100000"])
    passes = schedule["small"]["passes"]
    expect(panel.locator(".kind")).to_contain_text(f": 1 row, 100,000 elements, {passes} passes")
    expect(panel.locator(".cut")).to_contain_text("Each row is reduced piece by piece")
    expect(panel.locator(".cut")).to_contain_text(f"as a whole, in {passes} passes.")
    width = panel.locator(".loops").first.evaluate("(bar) => bar.style.getPropertyValue('--loop')")
    assert float(width.removesuffix("%")) == pytest.approx(100 / passes, abs=0.01)


def test_a_reduction_of_columns_is_named(page):
    panel, _ = scheduled(page, "reduce_sum", ["100003,8"], axes=0)
    expect(panel.locator(".cut")).to_contain_text("Cores reduce parts of each column")


def test_where_the_last_tile_is_short_a_share_is_an_upper_bound(page):
    # Tiles of 4, 4, 4, 4 and 1 rows; the first core takes two.
    panel, _ = scheduled(page, "softmax", ["17,1024"], tile=4096)
    shares = ["core 0: up to 8 rows, 8,192 elements, 2 passes", "up to 4 rows, 4,096 elements, 1 pass"]
    expect(panel.locator(".kind")).to_contain_text(shares)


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


def test_a_product_is_drawn_as_a_grid_with_a_budget_for_each_memory(page):
    panel = visit(page, "#plan?op=matmul&shape=1000,768&dtype=float16&shape=768,3072&dtype=float16")
    inputs = [{"shape": shape, "dtype": "float16"} for shape in ([1000, 768], [768, 3072])]
    expect(panel.locator(".pieces i")).to_have_count(tiling.plan("matmul", inputs=inputs).block_dim)
    expect(panel.locator(".memories h3")).to_have_text(
        [f"{name} budget" for name in ("L1", "L0A", "L0B", "L0C")]
    )
    page.get_by_role("tab", name="Check a tiling").click()
    page.get_by_role("button", name="A slow MatMul").click()
    expect(page.get_by_role("article", name="Report")).to_contain_text("it uses 16 of the cores")
