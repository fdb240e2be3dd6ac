"""The images of the selected node."""

import pytest
from playwright.sync_api import expect

from support.images import message_with, png
from support.inspecting import button, region, row

pytestmark = pytest.mark.extras
SVG = b'<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>'
FIRST_PIXEL = """async (canvas) => {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(canvas, 0, 0);
  return [...context.getImageData(0, 0, 1, 1).data];
}"""


def test_an_image_is_drawn_and_neither_a_script_nor_a_url_is_loaded(page, visit, deployment, memory):
    message = message_with(png("blue", (1200, 700)), SVG, "A")
    url = f"{deployment.url}/remote.png"
    message["content"].append({"type": "image_url", "image_url": {"url": url}})
    memory.observe_messages([message])
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    visit()

    row(page, "Look at this").click()

    panel = region(page, "Node")
    image = panel.get_by_role("img", name="Image 1")
    assert image.evaluate(FIRST_PIXEL) == [0, 0, 255, 255]
    assert image.bounding_box()["width"] < panel.bounding_box()["width"]
    expect(panel).to_contain_text("Image 2 cannot be shown. The inspector shows only PNG")
    expect(panel).to_contain_text("Image 3 cannot be shown. The bytes of the attachment")
    expect(panel).to_contain_text(f"Not fetched: {url}")
    button(panel, "Full size").click()
    assert (image.bounding_box()["width"] >= 1200, url in requested) == (True, False)
