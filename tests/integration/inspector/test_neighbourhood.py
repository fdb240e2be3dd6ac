"""The graph's dialog."""

import pytest
from playwright.sync_api import expect

from support.inspecting import button, region

pytestmark = pytest.mark.extras

HOSTILE = "<img src=/planted onerror=alert(1)>"


def test_an_entity_s_neighbourhood_is_drawn_and_leads_to_its_sources(page, visit, memory):
    memory.observe("Ines reports to Omar Haddad. Omar is married to Yara Aziz.", at="2020-01-01")
    memory.observe("My colleague Sam works at Stripe. My cousin Sam lives in Porto.", at="2020-01-01")
    memory.observe("Ines is my friend. Ines lives in 杭州 and knows Jo March", at="2020-01-01")
    memory.relate("Ines", "works_at", "Acme", "2020-01-01")
    memory.relate("Ines", "works_at", HOSTILE, "2023-01-01")
    visit()
    drawn = page.get_by_role("group", name="Neighbourhood")

    button(page, "Graph").click()
    button(page.get_by_role("list", name="Entities"), "Ines").click()
    expect(drawn.locator(".primary")).to_have_text("Ines")
    for name in ("Yara Aziz", "Sam (my cousin)", "Sam (my colleague)", "杭州", HOSTILE):
        expect(button(drawn, name)).to_be_visible()
    expect(drawn.get_by_text("married to")).to_be_visible()

    page.get_by_label("True on").fill("2021-01-01")
    button(drawn, "Acme").click()
    expect(drawn.locator(".primary")).to_have_text("Acme")
    entry = page.get_by_role("listitem").filter(has_text="From 2020-01-01 until 2023-01-01")
    button(entry, "Source 1").click()
    expect(region(page, "Node").locator(".lead")).to_have_text("Ines works at Acme")

    button(region(page, "Node"), "Ines").click()
    expect(drawn.locator(".primary")).to_have_text("Ines")
