"""The page's history, forms, links and messages."""

import pytest
from playwright.sync_api import expect

import tiling
from tests.app.page.steps import control, copied, error_beside, settled, visit

ADD = "#plan?op=add&shape=64,48&dtype=float32&shape=48&dtype=float32"


def values(panel, name):
    return panel.locator(f"[name={name}]").evaluate_all("(all) => all.map((each) => each.value)")


def test_back_undoes_a_tab_an_example_and_an_operator(page):
    panel = visit(page, ADD)
    control(panel, "Shape of x0").fill("7,48")  # with no pause before the next step
    control(panel, "Operator").select_option("relu")
    panel.get_by_role("button", name="Softmax").click()
    page.get_by_role("tab", name="Check a tiling").click()
    control(panel, "Shape").fill("4242")
    page.get_by_role("tab", name="Plan").click()
    expect(control(panel, "Operator")).to_have_value("softmax")
    page.get_by_role("tab", name="Check a tiling").click()
    expect(control(panel, "Shape")).to_have_value("4242")

    for status in (
        "softmax:",
        "float16[4242]",
        "softmax:",
        "relu: float32[7, 48]",
        "add: float32[7, 48], float32[48]",
    ):
        page.go_back()
        expect(panel.locator(".status")).to_contain_text(status)
    page.go_forward()
    expect(panel.locator(".status")).to_contain_text("relu:")


def test_another_operator_keeps_the_shapes_pins_and_attributes(page):
    panel = visit(page, ADD + "&cores=3&buffering=1&strategy=tuned")
    control(panel, "Operator").select_option("mul")
    expect(panel.locator(".status")).to_contain_text("mul: float32[64, 48], float32[48]")
    assert [values(panel, name) for name in ("cores", "buffering", "strategy")] == [["3"], ["1"], ["tuned"]]
    visit(page, "#plan?op=reduce_sum&shape=64,48&dtype=fp32&attrs.axes=0")
    control(panel, "Operator").select_option("reduce_max")
    expect(panel.locator(".status")).to_contain_text("reduce_max: float32[64, 48] → float32[1, 48]")


def test_a_new_input_gets_the_focus(page):
    panel = visit(page, ADD.replace("add", "sum"))
    panel.get_by_role("button", name="Add an input").click()
    expect(control(panel, "Shape of x2")).to_be_focused()


@pytest.mark.parametrize(
    ("op", "attrs"), [("add", {}), ("where", {}), ("concat", {"axis": 0}), ("fused", {"expr": "x0*x1-x2"})]
)
def test_one_shape_in_a_link_is_the_shorthand_of_the_api(page, op, attrs):
    query = "".join(f"&attrs.{name}={value}" for name, value in attrs.items())
    panel = visit(page, f"#plan?op={op}&shape=8,40&dtype=float16{query}")
    plan = tiling.plan(op, [8, 40], "float16", attrs=attrs)
    assert values(panel, "dtype") == [str(tensor.dtype) for tensor in plan.inputs]
    assert panel.locator(".hex").text_content() == plan.tiling_data.hex()


def test_a_list_of_one_input_survives_its_link(page):
    panel = visit(page, "#plan?op=concat&shape=8&dtype=float16&attrs.axis=0")
    panel.get_by_role("button", name="Remove x1").click()
    expect(panel.locator(".status")).to_contain_text("concat: float16[8] →")
    page.reload()
    expect(panel.locator(".status")).to_contain_text("concat: float16[8] →")


@pytest.mark.parametrize(
    ("address", "label"),
    [
        ("plan?op=add&shape=8", "Dtype of x0"),
        ("plan?op=add", "Dtype of x0"),
        ("plan?shape=8&dtype=float16", "Operator"),
        ("check?fields=a=1&shape=8", "Dtype"),
    ],
)
def test_what_a_link_leaves_out_is_not_guessed(page, address, label):
    panel = visit(page, "#" + address)
    expect(control(panel, label)).to_have_value("")
    expect(error_beside(panel, label)).to_be_visible()
    expect(panel.locator(".status.refused")).to_contain_text(f"{label}: ")


@pytest.mark.parametrize(
    ("query", "label"),
    [
        ("op=gather&shape=8&dtype=float16&shape=4&dtype=int8", "Dtype of x1"),
        ("op=concat&shape=8&dtype=float16&shape=4&dtype=int8&attrs.axis=0", "Dtype of x1"),
        ("op=add&shape=8&dtype=float16&shape=8&dtype=complex64", "Dtype of x1"),
        ("op=exp&shape=8&dtype=int8", "Dtype of x0"),
    ],
)
def test_a_dtype_fault_stands_under_the_dtype(page, query, label):
    expect(error_beside(visit(page, f"#plan?{query}"), label)).to_be_visible()


@pytest.mark.parametrize("before", ["relu(x0)  *  ", "relu(x0) * " * 9])
def test_the_caret_points_at_its_column(page, before):
    panel = visit(page, f"#plan?op=fused&shape=8&dtype=float16&attrs.expr={before}Q(x0)")
    excerpt = error_beside(panel, "expr").locator(".excerpt")
    culprit = excerpt.evaluate("""({firstChild: text}) => {
      const range = new Range(), at = text.data.indexOf("Q");
      range.setStart(text, at), range.setEnd(text, at + 1);
      return range.getBoundingClientRect().toJSON();
    }""")
    caret, frame = excerpt.locator("b").bounding_box(), excerpt.bounding_box()
    assert caret["x"] == pytest.approx(culprit["x"], abs=1)
    assert 0 < caret["y"] - culprit["y"] < 2 * culprit["height"]
    assert frame["x"] < caret["x"] < frame["x"] + frame["width"]


def test_an_expression_keeps_its_lines(page):
    panel = visit(page, "#plan?op=fused&shape=8&dtype=float16&attrs.expr=h = x0 * 2%0A-h")
    expect(control(panel, "expr")).to_have_value("h = x0 * 2\n-h")
    expect(panel.locator(".status")).to_contain_text("fused: float16[8] →")


def test_unknown_fields_are_decoded_and_the_user_says_what_they_mean(page):
    panel = visit(page, "#check?shape=65584&dtype=float16&block_dim=8")
    known = {"smallCoreDataNum": 8192, "bigCoreDataNum": 8208, "finalBigTileNum": 3, "finalSmallTileNum": 2}
    known |= {"tileDataNum": 4096, "smallTailDataNum": 4096, "bigTailDataNum": 16, "tailBlockNum": 3}
    control(panel, "Tiling fields").fill(
        "".join(value.to_bytes(4, "little").hex() for value in known.values())
    )
    expect(error_beside(panel, "Tiling fields")).to_contain_text("“Tiling header”")
    panel.get_by_text("Your struct and names").click()
    control(panel, "Tiling header").fill("struct T { uint32_t a, b, c, d, e, f, g, h; };")
    expect(panel.locator(".meanings td:nth-child(2)")).to_have_text(
        [f"{value:,}" for value in known.values()]
    )
    expect(error_beside(panel, "Tiling fields")).to_contain_text("“Field names”")
    assert "`names`" not in panel.inner_text()

    for own, meaning in zip("abcdefgh", known, strict=True):
        menu = control(panel, f"Meaning of {own}")
        menu.focus()
        menu.select_option(meaning)
        settled(page)
        expect(menu).to_be_focused()
    expect(panel.locator(".badge")).to_contain_text("no findings")
    page.reload()
    expect(control(panel, "Meaning of e")).to_have_value("tileDataNum")


@pytest.mark.parametrize(
    ("route", "shown"),
    [("ops", ".hex"), ("plan", ".hex"), ("estimate", ".pipes"), ("simulate", "#simulation .badge")],
)
def test_a_failed_request_can_be_retried(page, route, shown):
    busy = {"detail": [{"type": "busy", "loc": [], "msg": "no room"}]}
    page.goto("about:blank")
    page.route(f"**/v1/{route}", lambda held: held.fulfill(status=429, json=busy), times=1)
    page.goto("/" + ADD)
    if route == "simulate":
        page.locator("#simulate").click()
    retry = page.get_by_role("button", name="Retry")
    expect(retry).to_be_visible()
    expect(page.locator(shown)).to_have_count(0)
    retry.click()
    expect(page.locator(shown)).to_be_visible()
    expect(retry).to_have_count(0)


def test_a_stale_plan_cannot_be_copied(page):
    panel = visit(page, ADD)
    button = panel.locator("button", has_text="Copy hex")
    expect(button).to_be_enabled()
    held = []
    page.route("**/v1/plan", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/plan"):
        control(panel, "Shape of x0").fill("9,48")
    expect(button).to_be_disabled()
    held[0].abort()
    expect(panel.locator(".status")).to_contain_text("does not answer")
    expect(button).to_be_disabled()
    panel.get_by_role("button", name="Retry").click()
    inputs = [{"shape": shape, "dtype": "float32"} for shape in ([9, 48], [48])]
    assert copied(page, button) == tiling.plan("add", inputs=inputs).tiling_data.hex()
