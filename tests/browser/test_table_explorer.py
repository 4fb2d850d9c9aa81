"""Tables that query all rows, in JupyterLab. The tests run in order and share one notebook."""

import csv
import re

import nbformat
import psutil
import pytest
from harness.fakes import start_fake
from lab import get_column, save_screenshots
from nbconvert import HTMLExporter
from playwright.sync_api import expect

SESSION_CONF = "--conf spark.sql.shuffle.partitions=2"
CELLS = {
    "start": f"%synapse start -c local {SESSION_CONF}",
    "orders": '''%%synapse
orders = spark.sql("""
    select id, concat('store ', id % 50) as store, array('east', 'west', 'north')[id % 3] as region,
           if(id % 10 = 0, null, id % 50 + 1) as amount,
           named_struct('sku', 9007199254740993 + id, 'tags', array('a,b', '{c}')) as item,
           if(id = 1, concat(repeat('x', 2000), 'end'), '=1+1') as note
    from range(0, 6000, 1, 2)""")
display(orders)''',
    "planted": '''%%synapse
events = spark.sql("""
    select id, if(id = 9000000, 'planted', 'ordinary') as label, if(id = 9000000, 5000, id % 1000) as score
    from range(0, 10000000, 1, 2)""")
display(events)''',
    "sleep": "%%synapse\nimport time\nprint('sleeping')\ntime.sleep(600)",
    "slow": """%%synapse
display(spark.range(0, 10**13, 1, 1).selectExpr("id", "hash(id) as key"))""",
    "wide": """%%synapse
names = [f"customer_lifetime_value_in_the_reporting_currency_{n}" for n in range(60)]
import pandas as pd
display(pd.DataFrame({name: [1.5, 2.5, None] for name in names}), summary=True)""",
    "crash": "import os\nos._exit(1)",
    "local": "print('restarted')",
    "stop": "%synapse stop",
}
NOTICE = "Only the first 1,000 rows are here"


@pytest.fixture(scope="module")
def livy(user):
    with start_fake("livy", user) as server:
        yield server


@pytest.fixture(scope="module")
def sent_messages(page):
    """The frames that the page has sent to any kernel, as text."""
    frames = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: frames.append(str(frame))))
    return frames


@pytest.fixture(scope="module")
def get_url(livy, get_url):
    """JupyterLab starts after the fake, so that its kernels inherit the fake's environment."""
    return get_url


@pytest.fixture(scope="module")
def lab(livy, sent_messages, open_notebook):
    cells = {**CELLS, "start_livy": f"%synapse start {livy.start_args} {SESSION_CONF}"}
    notebook = open_notebook("explorer.ipynb", cells)
    notebook.run_cell("start")
    return notebook


def list_request_kinds(frames):
    return [kind for frame in frames for kind in re.findall(r'"kind":"(\w+)"', frame) if "comm_msg" in frame]


def set_filter(output, text):
    output.get_by_label("Filter").fill(text)
    output.get_by_label("Filter").press("Enter")


def read_clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def expect_planted_row(output):
    status = output.get_by_role("status")
    expect(output.get_by_role("tab", name="Table")).to_be_visible()
    set_filter(output, "label = 'planted'")
    expect(get_column(output, 1)).to_have_text(["9000000"])
    expect(status).to_contain_text("1 row")
    set_filter(output, "")
    for _ in range(2):
        output.get_by_label("Sort by score").click()
    expect(get_column(output, 3).first).to_have_text("5000")
    expect(get_column(output, 1).first).to_have_text("9000000")
    expect(status).to_have_text("1–10 of 10,000,000 rows")


def find_planted_row_during_cell_and_after_reload(lab):
    output = lab.run_cell("planted")
    expect(output.get_by_role("tab", name="Table")).to_be_visible()
    lab.save()
    lab.reload()
    expect(lab.start_cell("sleep")).to_contain_text("sleeping")
    expect_planted_row(output)
    lab.click_toolbar_button("notebook:interrupt-kernel")
    expect(lab.wait_for_reply("sleep")).to_contain_text("KeyboardInterrupt")


def test_table_requests_nothing_until_the_user_acts(lab, sent_messages):
    assert list_request_kinds(sent_messages) == []
    output = lab.run_cell("orders")
    expect(output.get_by_role("tab", name="Table")).to_be_visible()
    expect(output.get_by_role("status")).to_have_text("1–10 of more than 1,000 rows")
    expect(output).not_to_contain_text(NOTICE)
    assert list_request_kinds(sent_messages) == ["module", "ping"]
    output.get_by_role("button", name="Count rows").click()
    expect(output.get_by_role("status")).to_have_text("1–10 of 6,000 rows")


def test_paging_continues_past_the_saved_rows(lab):
    output = lab.get_output("orders")
    output.get_by_label("Rows on a page").select_option("1,000 a page")
    output.get_by_label("Next page").click()
    expect(output.get_by_role("status")).to_have_text("1,001–2,000 of 6,000 rows")
    assert get_column(output, 1).all_text_contents() == [str(n) for n in range(1000, 2000)]
    rows = output.get_by_role("group", name="Rows")
    rows.evaluate("rows => rows.scrollTo(0, 5000)")
    assert output.locator("thead").bounding_box()["y"] == pytest.approx(rows.bounding_box()["y"], abs=1)
    output.get_by_label("Rows on a page").select_option("10 a page")


def test_invalid_filter_has_error_under_the_box(lab):
    output = lab.get_output("orders")
    set_filter(output, "amuont > 1")
    expect(output.get_by_role("alert")).to_contain_text("amount")
    expect(output.get_by_label("Filter")).to_have_attribute("aria-invalid", "true")
    set_filter(output, "amount is null and region = 'west'")
    expect(output.get_by_role("status")).to_have_text("1–10 of 200 rows, filtered from 6,000")
    expect(output.get_by_role("alert")).to_have_count(0)
    set_filter(output, "")


def test_values_expand(lab):
    output = lab.get_output("orders")
    item = get_column(output, 5).first.get_by_role("button")
    expect(item).to_contain_text("9007199254740993")
    item.press("Enter")
    assert item.text_content() == '{\n  "sku": 9007199254740993,\n  "tags": [\n    "a,b",\n    "{c}"\n  ]\n}'
    note = get_column(output, 6).nth(1).get_by_role("button")
    note.click()
    expect(note).to_have_text("x" * 2000 + "end")


def test_statistics_filter_by_keyboard(lab):
    output, keyboard = lab.get_output("orders"), lab.page.keyboard
    output.get_by_label("Statistics of region").press("Enter")
    expect(output.get_by_label("west: 2,000 rows")).to_be_visible()
    keyboard.press("Tab")
    keyboard.press("Enter")
    expect(output.get_by_role("status")).to_have_text("1–10 of 2,000 rows, filtered from 6,000")
    expect(get_column(output, 3)).to_have_text(["east"] * 10)
    keyboard.press("Escape")
    expect(output.get_by_label("Statistics of region")).to_be_focused()

    output.get_by_label("Statistics of amount").click()
    expect(output.get_by_label("null: 200 rows")).to_be_visible()
    save_screenshots(lab.get_cell("orders"), "statistics")
    output.get_by_label("null: 200 rows").click()
    expect(output.get_by_role("status")).to_have_text("1–10 of 200 rows, filtered from 6,000")
    output.get_by_label("Close").click()
    output.get_by_label(re.compile("^Remove .*amount")).click()
    expect(output.get_by_role("status")).to_have_text("1–10 of 2,000 rows, filtered from 6,000")


def test_view_exports_as_csv_and_pyspark(lab):
    output = lab.get_output("orders")
    output.get_by_label("Sort by id").click()
    output.get_by_label("Sort by id").click()
    expect(get_column(output, 1).first).to_have_text("5997")
    output.get_by_label("Columns", exact=True).click()
    output.get_by_label("Search columns").fill("ITE")
    expect(output.locator("th[scope]")).to_have_count(1)
    output.get_by_label("Show item").uncheck()
    output.get_by_label("Close").click()
    with lab.page.expect_download() as download:
        output.get_by_role("button", name="Download CSV").click()
    header, *rows = csv.reader(download.value.path().read_text("utf-8-sig").splitlines())
    assert header == ["id", "store", "region", "amount", "note"]
    assert (len(rows), rows[0]) == (2000, ["5997", "store 47", "east", "48", "'=1+1"])

    output.get_by_label("Copy as PySpark").click()
    expect(output.get_by_label("Copy as PySpark")).to_have_text("Copied")
    assert all(text in read_clipboard(lab.page) for text in ("orders", "east", "desc"))
    output.get_by_label(re.compile("^Remove ")).click()


def test_chart_keeps_largest_groups_and_is_saved_as_code(lab, user):
    output = lab.get_output("orders")
    output.get_by_role("tab", name="Table").press("ArrowRight")
    lab.page.keyboard.press("Enter")
    for label, option in {"X": "store", "Y": "amount", "Combine": "sum"}.items():
        output.get_by_label(label, exact=True).select_option(option)
    expect(output.locator("rect title").first).to_have_text("store 49: 6,000")
    expect(output.locator("rect title").last).to_contain_text("other", ignore_case=True)
    titles = output.locator("rect title").all_text_contents()
    save_screenshots(lab.get_cell("orders"), "largest")

    output.get_by_label("Insert cell").click()
    lab.names.insert(lab.names.index("orders") + 1, "chart")
    expect(lab.get_cell("chart")).to_contain_text('display(orders, chart="bar", x="store", y="amount"')
    expect(lab.run_cell("chart").locator("rect title")).to_have_text(titles)
    save_screenshots(lab.get_cell("chart"), "saved_chart")

    output.get_by_role("button", name="store 49: 6,000").press("Enter")
    expect(output.get_by_role("status")).to_contain_text("120 rows drawn")
    with lab.expect_save():
        output.get_by_label("Filter").press("Control+s")
    exported, _ = HTMLExporter().from_filename(user.working_directory / "explorer.ipynb")
    assert "<title>store 49: 6,000</title>" in exported


def test_select_is_legible_with_vs_code_dark_variables(lab):
    output = lab.get_output("orders")
    output.evaluate("output => output.style = '--vscode-foreground: #ccc; --vscode-editor-background: #111'")
    expect(output.get_by_label("X", exact=True)).to_have_css("color", "rgb(204, 204, 204)")
    expect(output.locator("option").first).to_have_css("background-color", "rgb(17, 17, 17)")
    output.evaluate("output => output.style = ''")


def test_request_is_cancelled_and_superseded(lab):
    output = lab.run_cell("slow")
    output.get_by_label("Sort by key").click()
    expect(output.get_by_role("progressbar")).to_be_visible()
    output.get_by_label("Cancel").click()
    expect(output.get_by_role("alert")).to_contain_text("cancelled")
    expect(output.locator("[aria-sort]")).to_have_count(0)
    set_filter(output, "hash(key) = 1 and hash(key, id) = 1")
    expect(output.get_by_role("progressbar")).to_be_visible()
    set_filter(output, "id >= 5000")
    expect(get_column(output, 1).first).to_have_text("5000")
    output.get_by_label("Filter").press("Escape")
    expect(output.get_by_role("progressbar")).to_have_count(0)
    expect(output.get_by_role("status")).to_have_text("1–10 of more than 1,000 rows")


def test_profile_names_are_readable_at_700_pixels(lab):
    lab.page.set_viewport_size({"width": 700, "height": 900})
    output = lab.run_cell("wide")
    profile = output.get_by_role("group", name="Profile")
    profile.evaluate("profile => profile.scrollTo(5000, 0)")
    assert get_column(output, 1).evaluate_all("names => names.filter(n => n.scrollWidth <= n.clientWidth).length") == 60
    assert get_column(output, 1).first.bounding_box()["x"] == pytest.approx(profile.bounding_box()["x"], abs=1)
    save_screenshots(lab.get_cell("wide"), "narrow_profile")
    save_screenshots(lab.get_cell("orders"), "narrow_chart")
    lab.page.set_viewport_size({"width": 1100, "height": 1140})


@pytest.mark.extended
def test_late_reply_restores_the_selected_tab(lab):
    output = lab.run_cell("orders")
    output.get_by_role("tab", name="Histogram").click()
    expect(output.get_by_role("status")).to_contain_text("drawn")
    kernels = [child for child in psutil.Process().children(recursive=True) if child.name() == "synapse-kernel"]
    try:
        for kernel in kernels:
            kernel.suspend()
        set_filter(output, "id < 20")
        expect(output.get_by_role("note")).to_contain_text("does not reply")
    finally:
        for kernel in kernels:
            kernel.resume()
    expect(output.get_by_role("tab", name="Histogram")).to_have_attribute("aria-selected", "true")
    expect(output.get_by_role("status")).to_contain_text("18 rows drawn")


def test_planted_row_on_local(lab):
    find_planted_row_during_cell_and_after_reload(lab)


@pytest.mark.extended
def test_channel_survives_restart_of_local_python(lab):
    output = lab.get_output("planted")
    lab.run_cell("crash")
    expect(lab.run_cell("local")).to_contain_text("restarted")
    set_filter(output, "id = 7")
    expect(get_column(output, 1)).to_have_text(["7"])
    lab.save()
    lab.reload()
    expect(output.get_by_role("tab", name="Table")).to_be_visible()
    set_filter(output, "id = 9999999")
    expect(get_column(output, 1)).to_have_text(["9999999"])


def test_stopped_session_leaves_saved_rows(lab):
    lab.run_cell("stop")
    output = lab.get_output("orders")
    expect(output.get_by_role("note")).to_contain_text(re.compile(f"{NOTICE}.*start a session"))
    status, alert = output.get_by_role("status"), output.get_by_role("alert")
    expected_counts = {"amount is null": 100, "id < 30 and region <> 'west'": 20, "WEST": 333, '"=1+1"': 999}
    for text, expected_count in expected_counts.items():
        set_filter(output, text)
        expect(status).to_have_text(f"1–10 of {expected_count} rows, filtered from the first 1,000")
    for text, message in {"id < $10": "not a number", "id < 3 or id > 9": "only", "idd = 1": "no column"}.items():
        set_filter(output, text)
        expect(alert).to_contain_text(message)
    save_screenshots(lab.get_cell("orders"), "saved_rows")


@pytest.mark.extended
def test_planted_row_over_livy(lab):
    lab.run_cell("start_livy")
    find_planted_row_during_cell_and_after_reload(lab)


@pytest.mark.extended
def test_kernel_restart_is_detected(lab, sent_messages, user):
    lab.click_toolbar_button("notebook:restart-kernel")
    lab.page.get_by_role("button", name="Confirm Kernel Restart").click()
    output = lab.get_output("planted")
    expect(output.get_by_role("note")).to_contain_text(re.compile(f"{NOTICE}.*the kernel has restarted"))
    lab.save()
    saved = nbformat.read(user.working_directory / "explorer.ipynb", 4)
    assert "widget" not in str([output.get("data", {}).keys() for cell in saved.cells for output in cell.outputs])
    sent_messages.clear()
    lab.reload()
    expect(output.get_by_role("note")).to_contain_text(NOTICE)
    for _ in range(2):
        output.get_by_label("Sort by id").click()
    expect(get_column(output, 1).first).to_have_text("999")
    assert list_request_kinds(sent_messages) == []
