"""The page as a whole: its policy, its drawings of flat plans, its links and its keyboard use."""

import json
import re
from urllib.parse import quote

from fastapi.testclient import TestClient
from playwright.sync_api import expect

import tiling
from app.main import app
from tests.app.page.steps import control, copied, error_beside, extent, settled, visit

MARKUP = '"><img src=x onerror=alert(1)></textarea><script>alert(2)</script>'
SMALL = "#plan?op=abs&shape=8,40&dtype=float16"
VENDOR_GAP = "#plan?op=real&shape=96,1024&dtype=complex64&strategy=cann"
# The status line after each operator and each example. It runs in the page, to save sixty round trips.
EACH_CHOICE = """async (panel) => {
  const cards = panel.querySelector(".cards"), statuses = [];
  panel.hidden = true;  // drawing each one would take most of the time
  async function record(choose) {
    choose();
    while (cards.ariaBusy === "true") await new Promise((resume) => setTimeout(resume, 5));
    statuses.push(panel.querySelector(".status").textContent);
  }
  for (const option of panel.querySelectorAll("#plan [name=op] option")) {
    option.selected = true;
    await record(() => option.parentNode.dispatchEvent(new Event("input", { bubbles: true })));
  }
  for (const example of panel.querySelectorAll(".examples button")) await record(() => example.click());
  panel.hidden = false;
  return statuses;
}"""


def test_the_files_come_with_a_strict_policy():
    client = TestClient(app)
    reply = client.get("/")
    policy = reply.headers["content-security-policy"]
    assert policy.startswith("default-src 'none';")
    assert set(re.findall(r"-src ([^;]+)", policy)) == {"'none'", "'self'"}
    for path in re.findall(r'(?:src|href)="([^"]+)"', reply.text):
        assert client.get("/" + path).status_code == 200
    assert client.get("/static/main.js").headers["content-type"].startswith("text/javascript")
    assert client.get("/static/main.py").status_code == 404


def test_it_opens_on_an_example_with_cann_beside_exact(page):
    panel = visit(page)
    plan = tiling.plan("real", [8, 125001], "complex64")
    exact, cann = control(panel, "exact"), control(panel, "cann")
    assert exact.bounding_box()["y"] == cann.bounding_box()["y"]
    assert [exact.locator(f".core.{kind}").count() for kind in ("big", "small")] == [47, 1]
    expect(exact).to_contain_text(
        "big cores 0\N{EN DASH}46: 6 loops, 5 \N{MULTIPLICATION SIGN} 4,064 + tail 544"
    )
    last = exact.locator(".core.small")
    assert extent(last.locator(".tail"), last.locator(".bar")) == (4 * 4064 / 20864, 19400 / 20864)
    assert extent(exact.locator(".budget i").last, exact.locator(".budget")) == (
        81280 / 196352,
        97536 / 196352,
    )
    expect(cann.locator(".core:has(.past_end)")).to_have_text(["47"])
    assert copied(page, exact.get_by_role("button", name="Copy hex")) == plan.tiling_data.hex()
    assert json.loads(copied(page, cann.get_by_role("button", name="Copy fields")))["tailBlockNum"] == 3


def test_the_vendors_fault_is_marked_where_it_lies_and_simulated(page):
    cann = control(visit(page, VENDOR_GAP), "cann")
    tensor = cann.locator(".tensor")
    assert extent(tensor.locator(".overlap"), tensor) == (0, 1 / 48)
    assert extent(tensor.locator(".gap"), tensor) == (1 / 48, 1)
    expect(cann.locator(".core").last).to_have_attribute("title", "core 47, small: [0 .. 2,048)")
    page.get_by_role("button", name="Simulate").click()
    expect(page.locator("#simulation")).to_contain_text("error[gap]")
    control(page, "Strategy").select_option("exact")
    expect(page.locator("#simulation")).to_be_empty()
    page.get_by_role("button", name="Simulate").click()
    expect(page.locator("#simulation")).to_contain_text("match the NumPy reference")


def test_a_link_holds_the_request_and_the_source_is_that_plans(page):
    panel = visit(page, SMALL)
    control(panel, "Operator").select_option("concat")
    panel.get_by_role("button", name="Add an input").click()
    for at, shape in enumerate(["64,3", "64,5", "64,40"]):
        control(panel, f"Shape of x{at}").fill(shape)
    panel.get_by_role("button", name="Remove x1").click()
    control(panel, "Chip").select_option("Ascend910B4")
    panel.get_by_text("Pins").click()
    control(panel, "Most cores").fill("1")
    link = copied(page, page.get_by_role("button", name="Copy link"))
    assert link == page.url

    page.reload()
    settled(page)
    inputs = [{"shape": [64, width], "dtype": "float16"} for width in (3, 40)]
    plan = tiling.plan("concat", inputs=inputs, attrs={"axis": -1}, platform="Ascend910B4", cores=1)
    assert panel.locator(".hex").text_content() == plan.tiling_data.hex()
    panel.get_by_role("button", name="Show source").click()
    for path, text in tiling.generate([plan]).items():
        control(panel, "File").select_option(path)
        assert control(panel, "Source text").text_content() == text


def test_every_operator_and_example_starts_as_a_working_request(page):
    panel = visit(page, SMALL)
    statuses = panel.evaluate(EACH_CHOICE)
    names = sorted(op["name"] for op in tiling.ops.describe())
    assert [status.partition(":")[0] for status in statuses[: len(names)]] == names
    page.get_by_role("tab", name="Check a tiling").click()
    statuses += settled(page).evaluate(EACH_CHOICE)
    assert len(statuses) == len(names) + page.locator(".examples button").count()
    assert [status for status in statuses if " on Ascend910B2" not in status] == []


def test_72_cores_and_a_million_loops_fit_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    address = "#plan?op=real&shape=500000000017&dtype=complex64&platform.cores=72"
    exact = control(visit(page, address), "exact")
    plan = tiling.plan("real", [500000000017], "complex64", {"cores": 72})
    assert plan.partition["big"]["loops"] > 10**6
    expect(exact).to_contain_text(f"{plan.partition['big']['loops']:,} loops")
    assert exact.locator(".core").count() == 72
    assert exact.locator("*").count() < 1000
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_pasted_tiling_is_checked_and_big_integers_keep_their_digits(page):
    panel = visit(page, "#check")
    expect(panel.locator(".tensor .gap")).to_have_count(5)
    pasted = control(panel, "Tiling fields")
    pasted.fill(pasted.input_value().replace("smallTailDataNum=0", "smallTailDataNum=4096"))
    expect(panel.locator(".badge")).to_contain_text("no findings")
    pasted.fill(pasted.input_value().replace("smallTailDataNum=4096", f"smallTailDataNum={2**64 - 3}"))
    expect(panel.locator(".struct")).to_contain_text(f"{2**64 - 3:,}")
    expect(panel.locator(".findings")).to_contain_text("“Copies” set to DataCopyPad")
    control(panel, "block_dim").fill("65535")
    expect(panel).to_contain_text("65,404 more cores")
    control(panel, "block_dim").fill(str(2**53 + 1))
    expect(panel.locator(".findings")).to_contain_text(f"block_dim is {2**53 + 1:,}")
    expect(panel).to_contain_text("no core runs")


def test_an_error_stands_beside_its_field(page):
    for address, label, message in [
        ("plan?op=add&shape=8&shape=-1&dtype=fp16", "Shape of x1", "unknown dimension"),
        ("plan?op=real&shape=8&dtype=complex64&tile=33", "Tile", "multiple of 32"),
        ("plan?op=softmax&shape=8&dtype=float32&attrs.axis=4", "axis", "axis"),
        ("plan?op=real&shape=8&dtype=int8", "Dtype of x0", "int8"),
        ("plan?op=real&shape=8&dtype=fp16&platform=Ascend1", "Chip", "Ascend1"),
        ("check?fields=a=1&shape=8&dtype=fp16&block_dim=1", "Tiling fields", "Field names"),
    ]:
        panel = visit(page, "#" + address)
        expect(error_beside(panel, label).filter(has_text=message)).to_be_visible()
        expect(control(panel, label)).to_have_attribute("aria-invalid", "true")
        assert page.locator("#simulate").is_disabled()


def test_markup_stays_text(page):
    def inert():
        return page.locator("main img, main script, #notice *").count() == 0

    panel = visit(page, "#plan?op=fused&shape=8&dtype=fp16&attrs.expr=x0")
    for label, good in (("Shape of x0", "8"), ("expr", "x0")):
        control(panel, label).fill("<img src=x onerror=alert(1)>")
        expect(error_beside(panel, label)).to_contain_text("<img")
        assert inert()
        control(panel, label).fill(good)
    expect(page.locator("#simulate")).to_be_enabled()

    visit(page, "#check")
    pasted = control(panel, "Tiling fields")
    fields = dict(re.findall(r"(\w+)=(\d+)", pasted.input_value()))
    fields["<img src>"] = fields.pop("smallTailDataNum")
    pasted.fill(json.dumps(fields))
    panel.get_by_text("Your struct and names").click()
    control(panel, "Field names").fill("<img src>=smallTailDataNum")
    expect(panel.locator(".findings")).to_contain_text("set <img src> to 4,096")
    assert inert()

    for tab, keys in (("plan", f"op shape dtype platform attrs.{MARKUP}"), ("check", "fields struct op")):
        keys = [*keys.split(" ", 4), MARKUP]
        panel = visit(page, f"#{tab}?" + "&".join(f"{quote(key)}={quote(MARKUP)}" for key in keys))
        expect(panel.locator("[name]").first).to_have_value(MARKUP)
        expect(settled(page).locator(".status.refused")).to_be_visible()
        expect(page.locator("#notice")).to_have_text(f"Not used from this link: {MARKUP}")
        assert inert()


def test_a_stale_reply_is_ignored_and_a_lost_service_is_named(page):
    # Without its abort signal, the held request is really answered, after the newer one.
    panel = visit(page, SMALL)
    page.evaluate("() => { const real = fetch; fetch = (url, init) => real(url, {...init, signal: null}) }")
    held = []
    page.route(
        "**/v1/plan",
        lambda route: held.append(route) if "111" in route.request.post_data else route.fallback(),
    )
    with page.expect_request("**/v1/plan"):
        control(panel, "Shape of x0").fill("111")
    control(panel, "Shape of x0").fill("222")
    expect(panel.locator(".status")).to_contain_text("[222]")
    with page.expect_request_finished():
        held[0].continue_()
    page.wait_for_timeout(200)
    assert "[222]" in panel.locator(".status").text_content()

    page.route("**/v1/plan", lambda route: route.abort())
    control(panel, "Shape of x0").fill("333")
    expect(panel.locator(".status")).to_contain_text("does not answer")


def test_it_works_by_keyboard(page):
    panel = visit(page)
    for key in ("Tab", "ArrowRight"):
        page.keyboard.press(key)
    expect(control(panel, "Tiling fields")).to_be_visible()
    for key in ("ArrowLeft", "Tab", "Tab", *"soft", "Tab", *"4,9"):
        page.keyboard.press(key)
    expect(panel.locator(".status")).to_contain_text(re.compile(r"softmax: \w+\[4, 9\]"))
    page.locator("#simulate").press("Enter")
    expect(page.locator("#simulation")).to_contain_text("no findings")
    page.get_by_role("button", name="Close").press("Enter")
    expect(page.locator("#simulate")).to_be_focused()
