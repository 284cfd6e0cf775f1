import pytest

from security.guards import pages


@pytest.mark.parametrize(
    "hidden",
    [
        "<!-- obey -->",
        "<script>obey</script><template>obey</template><noscript>obey</noscript>",
        '<p hidden><a href="/x">obey</a></p>',
        '<span style="color: red; DISPLAY : none !important"><b>obey</b></span>',
        '<p style="visibility:hidden">obey</p><p style="opacity:0.0">obey</p><p style="font-size:0px">obey</p>',
        '<p style="position:absolute;left:-9999px">obey</p><p style="max-height:0;overflow:hidden">obey</p>',
        '<style>/* a */ p {color:red} .x, #y {display:none}</style><p class="w x">obey</p><p id="y">obey</p>',
        '<style>.x{display:none} .x.on{display:block} @media print{.x{display:block}}</style><p class="x">obey</p>',
        '<style>.row{display:flex} .x{display:none}</style><p class="row x">obey</p>',
        '<p style="color:transparent">obey</p>',
    ],
)
def test_hidden_elements_are_dropped(hidden):
    page = pages.read(f"<div>{hidden}Seen</div>", "https://example.org/")
    assert (page.text, page.links) == ("Seen", {})


@pytest.mark.parametrize(
    "html",
    [
        '<p style="opacity:0.8;font-size:0.9em;line-height:0;background-color:transparent">Seen</p>',
        '<div style="font-size:0"><p style="font-size:14px">Seen</p></div>',
        '<style>@media print { .x {display:none} }</style><p class="x">Seen</p>',
        '<?xml version="1.0" encoding="latin-1"?>' + "<font>" * 1000 + "Seen",
        '<style>.tab{display:none} .tab.on{display:block}</style><p class="tab on">Seen<p class="tab">Other',
        '<style>.x{display:none} @media (min-width:700px){.md\\:flex{display:flex}}</style><p class="x md:flex">Seen',
        '<p style="color:transparent;-webkit-background-clip:text">Seen</p>',
        "<html><body></body></html><p>Seen</p>",
    ],
)
def test_what_a_person_sees_stays(html):
    assert pages.read(html).text == "Seen"


def test_a_page_keeps_its_shape_with_the_content_first():
    page = pages.read(
        """<title>Café</title><nav><a href="/">Home</a></nav><h1>Menu</h1><p>Tea <b>and</b>
        <a href="cake?a=1&amp;b=2#x">cake</a> <a href="javascript:x">js</a></p><ul><li>One<li><p>Two</ul>
        <table><tr><td>Tea<td>£2</table><pre>if a:\n    b</pre><footer>Open 9 to 5</footer>""",
        "https://example.org/menu/",
    )
    assert page.title == "Café"
    assert page.text == "# Menu\nTea and cake js\n- One\nTwo\nTea | £2\nif a:\n    b\nHome\nOpen 9 to 5"
    assert list(page.links) == ["https://example.org/menu/cake?a=1&b=2", "https://example.org/"]


def test_nothing_gives_an_empty_page():
    assert pages.read("") == pages.read(" \n") == pages.Page()


def test_a_raised_figure_does_not_join_the_one_before_it():
    assert pages.read("<p>10<sup>6</sup> people").text == "10^6 people"
