import pytest

from treemem_core.languages.html import page_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            "<title>Fares</title><h1>Lite</h1><p>20&nbsp;kg &amp;\n a <b>b</b>ag</p>",
            "Fares\nLite\n20 kg & a bag",
        ),
        ("<table><tr><th>Port<td>2<tr><td>USB<td>3</table>after", "Port 2\nUSB 3\nafter"),
        ("<ul><li>one<li>two</ul>three<br>four", "one\ntwo\nthree\nfour"),
        ("<p>one<blockquote>two</blockquote>", "one\ntwo"),
        ("<select><option>S<option>M</select>size", "S M size"),
        ('<a>Home</a><img alt="A suitcase"><input placeholder=Search>', "Home A suitcase Search"),
        ("a<script>if (1<2) '</p>'</script><style>p {}</style><noscript>on</noscript><!-- x -->b", "ab"),
        ("a<template><template>x</template><p>y</template>b", "ab"),
        ("a<svg><title/><svg/><text>x</text><foreignObject><p>y</p></foreignObject></svg>b", "ab"),
        ("<div><svg><path></div>pineapple", "pineapple"),
        ("pine\0apple</html> after", "pineapple after"),
        ("pineapple<a href='unclosed", "pineapple"),
    ],
)
def test_a_page_gives_the_text_that_a_reader_sees(html, text):
    assert page_text(html) == text


def test_deep_or_misnested_tags_lose_no_text():
    misnested = "<html><p>" + "".join(f"<b a={i}>" for i in range(1300)) + "<p>x" * 3300

    assert page_text(misnested) == "\n".join("x" * 3300)
    assert page_text("<html>" + "<div>" * 40000 + "pineapple") == "pineapple"
