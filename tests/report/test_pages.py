"""The reports in a real browser."""

import csv

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import railcast
from railcast import demo
from tests.needs import program

pytestmark = pytest.mark.xdist_group("browser")

NAME = '=1+1<script>document.title="x"</script><img src=x>'


@pytest.fixture(scope="module")
def visit():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))

        def open_page(path):
            page, requests, complaints = browser.new_page(), [], []
            page.on("request", lambda request: requests.append(request.url))
            page.on("console", lambda message: complaints.append(message.text))
            page.goto(path.as_uri())
            assert (requests, complaints) == ([path.as_uri()], [])  # offline, and well drawn
            return page

        yield open_page
        browser.close()


@pytest.fixture(scope="module")
def ride(tmp_path_factory):
    out = tmp_path_factory.mktemp("ride")
    return out, railcast.assess_run(*railcast.open_ride(demo.RUN, vehicle=NAME, line=NAME), out)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    out = tmp_path_factory.mktemp("wheels")
    fleet = pl.read_parquet(demo.FLEET).with_columns(train=NAME + pl.col("train"))
    fleet.write_parquet(out / "fleet.parquet")
    return out, railcast.assess_wheels(*railcast.open_wheels(out / "fleet.parquet"), out)


def test_the_ride_report_shows_comfort_every_alert_and_the_worst_defect_first(visit, ride):
    out, result = ride
    page = visit(out / "report.html")

    assert page.locator("section").first.get_attribute("id") == "summary"
    assert page.locator("#comfort rect:not(.grade-none)").count() >= 4
    assert page.locator("#alerts tbody tr").count() == len(result.alerts)
    worst = next(alert for alert in result.alerts if alert.kind == "acceleration")
    assert page.locator("#defects h3").first.inner_text() == worst.summary
    assert page.locator("#defects path.predicted").first.bounding_box()["height"] > 20


def test_the_wheel_report_maps_every_wheelset_and_charts_the_most_urgent(visit, wheels):
    out, result = wheels
    page = visit(out / "report.html")

    worklist = result.fleet.worklist
    assert page.locator("#fleet i").count() == len(worklist)
    assert page.locator("#worklist tbody tr").count() == worklist["action"].count()
    assert page.locator("#lathe i").count() > 0
    assert worklist["rule"][0] in page.locator("#urgent h3").first.inner_text()
    for mark in ("dots", "band", "limit", "event"):
        assert page.locator(f"#urgent path.{mark}").count() > 0


@pytest.mark.parametrize("job", ["ride", "wheels"])
def test_a_report_names_its_model_and_profile_and_what_it_leaves_out(visit, job, request):
    page = visit(request.getfixturevalue(job)[0] / "report.html")

    basis = page.locator("#basis").inner_text()
    assert f"{job}-" in basis
    assert "simulated" in basis.lower()
    assert "Profile" in basis
    assert "geometry" in page.locator(".caution").inner_text()


@pytest.mark.parametrize("job", ["ride", "wheels"])
def test_a_users_name_stays_text_in_the_page_and_in_a_spreadsheet(visit, job, request):
    out = request.getfixturevalue(job)[0]
    page = visit(out / "report.html")

    assert NAME in page.locator("body").inner_text()
    assert page.locator("script, img").count() == 0
    for table in out.glob("*.csv"):
        cells = [cell for row in csv.reader(table.read_text().splitlines()) for cell in row]
        assert not [cell for cell in cells if cell.startswith("=")]
    assert "'=1+1" in (out / "alerts.csv").read_text()
