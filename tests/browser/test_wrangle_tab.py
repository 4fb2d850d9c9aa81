"""Cleans a CSV in the Wrangle tab, in JupyterLab in Chromium. The tests run in order and share one notebook."""

import re
from dataclasses import dataclass

import nbformat
import pyarrow.parquet
import pytest
from harness.messy_orders import REGIONS, UNLISTED_CITY, write_orders
from lab import LabNotebook, get_column, save_screenshots
from playwright.sync_api import expect

pytestmark = pytest.mark.extended

CELLS = {
    "start": "%synapse start -c local --conf spark.sql.shuffle.partitions=2",
    "orders": """%%synapse
orders = spark.read.csv("orders.csv", header=True)
cities = spark.read.csv("cities.csv", header=True)
display(orders)""",
    "write": '%%synapse\norders_clean.write.mode("overwrite").parquet("cleaned")',
}
SUGGESTIONS = [
    'Trim "city"',
    'Replace markers in "amount" with null',
    'Convert "city" to title case',
    'Parse "ordered" as dates',
    "Drop duplicate rows",
]
# A query on a million rows takes much longer on a loaded machine.
ALL_ROWS_TIMEOUT = 300_000


@dataclass
class Scenario:
    lab: LabNotebook
    row_count: int
    orders: list

    @property
    def output(self):
        return self.lab.get_output("orders")

    @property
    def steps(self):
        return self.output.get_by_role("list", name="Steps").get_by_role("listitem")

    def click(self, name, is_exact=True):
        self.output.get_by_role("button", name=name, exact=is_exact).click(timeout=ALL_ROWS_TIMEOUT)

    def choose(self, label, option):
        self.output.get_by_role("combobox", name=label, exact=True).select_option(option)

    def expect_effect(self, text):
        expect(self.output.get_by_role("group", name="Effect on all rows")).to_contain_text(
            text, timeout=ALL_ROWS_TIMEOUT
        )

    def apply_form(self):
        self.click("Apply")
        expect(self.output.get_by_role("form")).to_have_count(0)


@pytest.fixture(scope="module", params=[2000, pytest.param(1_000_000, marks=pytest.mark.soak)])
def scenario(request, user, open_notebook):
    orders = write_orders(user.working_directory, request.param)
    lab = open_notebook(f"orders_{request.param}.ipynb", CELLS)
    lab.run_cell("start")
    lab.run_cell("orders").get_by_role("tab", name="Wrangle").click()
    return Scenario(lab, request.param, orders)


def test_suggestions_become_steps(scenario):
    duplicate_count = scenario.row_count - len(scenario.orders)
    expect(scenario.output).to_contain_text(f"{duplicate_count:,} rows are copies", timeout=ALL_ROWS_TIMEOUT)
    save_screenshots(scenario.output, "wrangle-suggestions")
    for number, suggestion in enumerate(SUGGESTIONS, 1):
        scenario.click(suggestion, is_exact=False)
        expect(scenario.steps).to_have_count(number + 1)
        if number == 3:
            # The amounts' suggestion no longer mentions the markers, once it has been computed again.
            amounts = scenario.output.get_by_role("button", name='Parse "amount"')
            expect(amounts).to_have_text(re.compile("are numbers$"), timeout=ALL_ROWS_TIMEOUT)
            save_screenshots(scenario.output.locator(".sk-box"), "wrangle-steps")
    scenario.expect_effect(f"{scenario.row_count:,} → {len(scenario.orders):,} rows ({duplicate_count:,} fewer)")


def test_form_previews_a_step_and_states_its_effect(scenario):
    scenario.click("Use in the next step: amount")
    save_screenshots(scenario.output, "wrangle-menu")
    scenario.click("Parse numbers")
    amount_count = sum(order["amount"] is not None for order in scenario.orders)
    scenario.choose("Written like", "1.234,5")
    scenario.expect_effect(f'Values turned to null in "amount": {amount_count:,}$')
    scenario.choose("Written like", "1,234.5")
    scenario.expect_effect(f'Values changed in "amount": {amount_count:,}$')
    expect(scenario.output.locator("td[data-mark=changed] del").first).to_have_text(re.compile(r"^\$[\d,]+\.\d\d$"))
    save_screenshots(scenario.output, "wrangle-form")
    scenario.apply_form()


def test_form_loads_values_when_another_field_changes_within_the_debounce_delay(scenario):
    scenario.click("Add a step")
    scenario.click("One-hot encode")
    scenario.choose("Column", "city")
    first_value = scenario.output.get_by_label("Values 1", exact=True)
    expect(first_value).to_be_visible(timeout=ALL_ROWS_TIMEOUT)
    scenario.output.get_by_role("form").evaluate("""(form) => {
        for (const [label, value] of [["Delimiter", ";"], ["Values 1", "stale"]]) {
            const input = form.querySelector(`input[aria-label="${label}"]`);
            input.value = value;
            input.dispatchEvent(new Event("input"));
        }
    }""")
    expect(first_value).not_to_have_value("stale", timeout=ALL_ROWS_TIMEOUT)
    scenario.click("Discard")


def test_join_states_its_unmatched_keys(scenario):
    scenario.click("Add a step")
    scenario.click("Join")
    scenario.choose("Named", "cities")
    expect(scenario.output.get_by_label("Key there 1")).to_contain_text("region")
    scenario.choose("Key here 1", "city")
    unmatched_count = sum(order["city"] == UNLISTED_CITY for order in scenario.orders)
    scenario.expect_effect(f"Rows here with no match: {unmatched_count:,}{UNLISTED_CITY}")
    scenario.expect_effect("Rows of cities with no match: 1Perth")
    expect(scenario.output.locator("th[data-mark=added]")).to_contain_text("region")
    save_screenshots(scenario.output, "wrangle-join")
    scenario.apply_form()


def test_steps_can_be_reordered_disabled_edited_and_restored(scenario):
    scenario.click("Move step 6 up")
    scenario.click("Move step 5 up")
    scenario.click("Move step 4 up")
    scenario.click("Move step 3 up")
    error = scenario.steps.get_by_role("alert")
    expect(error).to_contain_text('is not a value of column "amount", which has type double')
    expect(error).to_contain_text("Step 2 changes its type from string.")
    expect(scenario.output.get_by_role("button", name="Insert the cell")).to_be_disabled()
    save_screenshots(scenario.output, "wrangle-error")
    scenario.output.get_by_label("Enable step 3").uncheck()
    expect(error).to_have_count(0)
    scenario.click("Remove step 1")
    scenario.click("Edit step 3")
    scenario.choose("Case", "upper")
    scenario.apply_form()
    expect(scenario.steps.nth(3)).to_contain_text('3. Convert "city" to upper case')
    expect(get_column(scenario.output, 2).first).to_contain_text(re.compile("[A-Z]{4}"))
    for _ in range(7):
        scenario.click("Undo")
    expect(scenario.steps.nth(6)).to_contain_text('6. Parse "amount"')


def test_steps_survive_a_reload(scenario):
    scenario.lab.save()
    scenario.lab.reload()
    scenario.output.get_by_role("tab", name="Wrangle").click()
    expect(scenario.steps.last).to_contain_text('7. Join the frame "cities"')


def test_inserted_cell_reopens_and_its_job_writes_the_cleaned_rows(scenario, user):
    lab = scenario.lab
    scenario.click("Copy the cell")
    expect(scenario.output).to_contain_text("Copied")
    scenario.click("Insert the cell")
    lab.names.insert(lab.names.index("write"), "inserted")
    expect(lab.get_cell("inserted")).to_contain_text("def clean_orders(df, cities):")
    output = lab.run_cell("inserted")
    output.get_by_role("tab", name="Wrangle").click()
    expect(output).to_contain_text("Reopened from clean_orders", timeout=ALL_ROWS_TIMEOUT)
    expect(output.get_by_role("button", name=re.compile("^Preview step"))).to_have_count(7)
    lab.save()
    notebook_path = user.working_directory / f"orders_{scenario.row_count}.ipynb"
    assert lab.page.evaluate("navigator.clipboard.readText()") == nbformat.read(notebook_path, 4).cells[2].source

    user.run("export", notebook_path, "-o", "job", "--force")
    user.run("job", "run", "job/job.yaml", "--conf", "spark.sql.shuffle.partitions=2")
    written = pyarrow.parquet.read_table(user.working_directory / "cleaned").sort_by("order_id").to_pylist()
    expected = [{**order, "region": REGIONS.get(order["city"])} for order in scenario.orders]
    assert written == sorted(expected, key=lambda order: order["order_id"])
