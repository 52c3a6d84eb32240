"""A project's Import page in a real browser, whose script sends a folder's paths and counts the ticks."""

from django.urls import reverse
from playwright.sync_api import expect

from mapper.codelists.models import CodeList, Project
from review.lists import administration
from tests.review.imports.test_bundles import BLOOD, LUNGS
from tests.review.imports.test_scan_reports import LABS, workbook


def test_a_folder_and_a_scan_report_become_lists(new_page, vocabulary, project_admin, tmp_path, monkeypatch):
    monkeypatch.setattr(administration, "ranking_restart", lambda code_list, user: None)
    for name, content in {"north/dx.csv": LUNGS, "south/dx.csv": BLOOD, "empty.csv": "", "notes.md": "#"}.items():
        (file := tmp_path / "maps" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content)
    (tmp_path / "scan.xlsx").write_bytes(workbook({"labs": LABS}))
    page = new_page(project_admin)
    page.goto(reverse("project-import", args=[Project.default().pk]))

    page.get_by_label("Or a folder").set_input_files(tmp_path / "maps")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("alert")).to_contain_text("maps/empty.csv")
    page.get_by_label("north/dx").uncheck()
    page.get_by_role("button", name="Import 1 list").click()
    expect(page.get_by_role("link", name="south/dx")).to_be_visible()

    page.get_by_label("Files or zips").set_input_files(tmp_path / "scan.xlsx")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_label("Target domain of labs.patient_name")).to_be_disabled()
    page.get_by_label("Target domain of labs.test").select_option("Condition")
    page.get_by_role("button", name="Import 2 lists").click()
    expect(page.get_by_role("link", name="labs.unit")).to_be_visible()
    domains = dict(CodeList.objects.values_list("name", "target_domains"))
    assert domains == {"south/dx": ["Condition"], "labs.test": ["Condition"], "labs.unit": ["Unit"]}
