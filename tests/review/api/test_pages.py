"""The token page and the reference, in a browser that enforces the content security policy."""

from axe_playwright_python.sync_playwright import Axe


def serious_faults(page):
    violations = page.evaluate("async () => (await axe.run()).violations")
    return [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")]


def test_making_a_token_and_trying_the_reference(new_page, reviewer, code_list, live_server):
    page, errors, requests = new_page(reviewer), [], []
    page.add_init_script(Axe().axe_script)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    page.goto("/tokens/")
    page.get_by_label("What it is for").fill("Nightly ETL")
    page.get_by_role("button", name="Make a token").click()
    assert page.locator("#secret").inner_text().startswith("lvt_")
    assert serious_faults(page) == []
    page.reload()
    assert (page.locator("#secret").count(), reviewer.tokens.count()) == (0, 1)

    page.goto("/api/docs/")
    operation = page.locator("#operations-lists-list_lists")
    operation.wait_for()
    assert serious_faults(page) == []
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    operation.get_by_role("button", name="Execute").click()
    operation.locator(".live-responses-table").get_by_text(code_list.name).wait_for()
    assert errors == []
    assert all(url.startswith((live_server.url, "data:")) for url in requests)
