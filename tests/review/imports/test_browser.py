from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from mapper.codelists.models import CodeList

CODES = """Laboratory tests

Nr;Tekst;Unit;Count
GLU ;Glucose;mg/dL;1 234
GLU;Glucose;mmol/L;56
007;Sodium;mmol/L;
"""


def serious_faults(page):
    return [
        fault["id"] for fault in Axe().run(page).response["violations"] if fault["impact"] in ("serious", "critical")
    ]


def test_an_admin_corrects_the_preview_and_imports(vocabulary, page, sign_in, site_admin, saved, monkeypatch):
    monkeypatch.setattr("review.learning.rank_jobs.rank_list", lambda code_list, user: None)
    page.set_default_timeout(60_000)
    sign_in(site_admin)
    page.goto("/")
    page.get_by_role("link", name="New list").click()
    page.get_by_label("CSV, TSV, Excel or FHIR file").set_input_files(saved(CODES.encode("utf-16")))
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#import")).to_be_disabled()

    page.locator("#id_name").fill("Typed before the columns")
    page.locator("#id_name_column").select_option("Tekst")
    page.get_by_text("Choose the code column").wait_for()
    page.locator("#id_code_column").select_option("Nr")
    page.get_by_text("“GLU ” is read as “GLU”").wait_for()
    assert serious_faults(page) == []
    page.get_by_label("LOINC").check()
    page.get_by_role("button", name="Import and start ranking").click()
    page.get_by_text("3 codes read: 3 new.").wait_for()

    code_list = CodeList.objects.get(name="Typed before the columns", target_vocabularies=["LOINC"])
    codes = dict(code_list.codes().values_list("export_code", "frequency"))
    assert codes == {"GLU|mg/dL": 1234, "GLU|mmol/L": 56, "007": None}
    for path in (page.url, f"/lists/{code_list.pk}/settings/", "/"):
        page.goto(path)
        assert serious_faults(page) == []
