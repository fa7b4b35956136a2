"""Test `--report`, and its HTML page in a headless browser."""

import os
import subprocess
import sys

import pytest

from harness.drivers.tools import CASES, report_missing, require_tool
from harness.generators.shapes import generate

LOOPS = (CASES / "nested-loops-share-exit.ll").read_text()
TWO_RETURNS = (
    "define i32 @{}(i1 %c) {{ e: br i1 %c, label %a, label %b a: ret i32 1 b: ret i32 2 }}\n"
)
SINGLE_BLOCK = "define void @{}() {{ ret void }}\n"
OFFLINE_FLAGS = (
    "--headless --window-size=1400,900 --disable-background-networking --disable-component-update "
    "--disable-sync --no-first-run --no-pings --disable-dev-shm-usage"
)


def run_report(directory, text, *options, **run_options):
    (directory / "in.ll").write_text(text)
    command = [sys.executable, "-m", "llvm_structurize", "-S", "-o", "out.ll", *options]
    command += ["--report", "page.html", "in.ll"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, **run_options)


@pytest.fixture(scope="module")
def browser():
    try:
        from selenium import webdriver
    except ImportError:
        report_missing("selenium")
    options = webdriver.ChromeOptions()
    options.binary_location = require_tool("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for argument in OFFLINE_FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(argument)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    with webdriver.Chrome(options, webdriver.ChromeService(require_tool("chromedriver"))) as driver:
        yield driver


class Page:
    def __init__(self, browser):
        self.browser = browser

    def find_all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def find_one(self, selector):
        return self.browser.find_element("css selector", selector)

    def get_texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def wait_for_function(self, name):
        """Wait until the page shows the function `name`. It handles URL changes asynchronously."""
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 30, 0.02).until(lambda _: self.get_texts("h2") == [name])


@pytest.fixture
def open_report(browser, tmp_path):
    require_tool("dot")

    def load_page(text, *options):
        result = run_report(tmp_path, text, *options)
        assert result.returncode == 0, result.stderr
        browser.get((tmp_path / "page.html").as_uri())
        return Page(browser)

    yield load_page
    # The page's Content Security Policy logs every attempt to fetch a resource.
    assert browser.get_log("browser") == []


def test_missing_graphviz_is_reported_before_parsing(tmp_path):
    result = run_report(tmp_path, "not IR", env={**os.environ, "PATH": str(tmp_path)})
    assert result.returncode == 1 and "need Graphviz" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.ll"]


def test_a_failed_run_writes_no_page(tmp_path):
    require_tool("dot")
    assert "not in Flow form" in run_report(tmp_path, LOOPS, "-p", "verify<flow>").stderr
    assert not (tmp_path / "page.html").exists()


def test_before_and_after_are_side_by_side(open_report):
    page = open_report(TWO_RETURNS.format("f"), "-p", "mergereturn")
    before, after = (svg.rect for svg in page.find_all(".graph svg"))
    assert before["x"] + before["width"] < after["x"] and before["y"] < after["y"] + after["height"]
    assert page.get_texts(".growth") == ["+1 block, +1 phi, +2 instructions"]
    assert page.get_texts(".node.added text") == ["UnifiedReturnBlock"]
    assert [text.split()[0] for text in page.get_texts(".code ins")] == ["%merged", "ret"]
    assert page.get_texts(".code mark") == ["  br label %UnifiedReturnBlock"] * 2


@pytest.mark.parametrize(
    ("passes", "form", "expected_text"),
    [
        ("structurizecfg", "Flow form", "loop\n  row:\n  loop\n    col"),
        ("scopenested", "scope-nested form", "@Loop_Begin"),
        ("spirv-structurizer", "SPIR-V form", "loop\n  row:\n"),
        ("structurize-regions", "regions form", "loop\n  row:\n"),
        ("verify", "Nest", "in no form"),
    ],
)
def test_nest_panel_shows_each_form(open_report, passes, form, expected_text):
    page = open_report(LOOPS, "-p", passes)
    assert (
        form in page.find_one(".nest h3").text and expected_text in page.get_texts(".nest div")[0]
    )


def test_click_selects_a_renumbered_block_in_both_panels(open_report):
    page = open_report(
        "define i32 @f(i1 %0) { br label %4 2: ret i32 0 3: ret i32 %5\n"
        "4: %5 = add i32 1, 2 br label %3 }"
    )
    page.find_all(".graph")[0].find_element("css selector", ".node.b2").click()
    before, after = page.get_texts("pre.selected")
    assert before.startswith("3:") and "[was 3]" in after and "ret i32" in after
    assert (
        len(page.find_all(".node.selected")) == 2 and page.find_all(".code mark, .code ins") == []
    )


def test_names_are_escaped(open_report):
    name = '"</template><img src=x>&lt;$title"'
    page = open_report(f"define void @{name}() {{ {name}: ret void }}")
    assert page.get_texts("h2") == page.get_texts("nav span") == ["@" + name]
    assert page.get_texts(".node text") == [name] and page.get_texts(".code b") == [name + ":"]
    assert page.find_all("img") == []


def test_oversized_function_has_text_but_no_graph(open_report):
    page = open_report(generate("ladder", 1000, 0) + SINGLE_BLOCK.format("small"))
    assert [note.startswith("Too large") for note in page.get_texts(".graph .note")] == [True, True]
    assert len(page.get_texts(".code pre")) > 1500
    page.find_all("nav a")[1].click()
    page.wait_for_function("@small")
    assert len(page.find_all("svg")) == 1


def test_a_module_without_functions(open_report):
    page = open_report("declare void @f()")
    assert page.find_one("#summary").text == "0 of 0 functions changed"
    assert page.find_one("#no-matches").is_displayed()


def test_navigation_in_a_large_module(open_report):
    functions = [
        (TWO_RETURNS if n % 10 == 3 else SINGLE_BLOCK).format(f"fn{n}") for n in range(499)
    ]
    page = open_report("".join(functions) + LOOPS)
    assert page.find_one("#summary").text == "51 of 500 functions changed"
    page.wait_for_function("@fn3")
    assert len(page.find_all("svg")) == 2
    page.find_one("#changed").click()
    page.find_one("body").send_keys("j")
    page.wait_for_function("@fn13")
    page.browser.back()
    page.wait_for_function("@fn3")
    page.find_one("#sorted").click()
    assert page.get_texts("nav a:not([hidden]) span")[0] == "@f"
    page.find_one("#search").send_keys("FN49\n")
    assert page.get_texts("nav a:not([hidden]) span") == ["@fn493"]
    page.wait_for_function("@fn493")
    page.browser.refresh()
    page.wait_for_function("@fn493")


def test_a_tall_graph_fits_until_it_is_zoomed(open_report):
    page = open_report(generate("ladder", 60, 0))
    panel_height = page.find_one(".graph > div").rect["height"]
    assert page.find_one("svg").rect["height"] <= panel_height
    page.find_one("#zoomed").click()
    assert page.find_one("svg").rect["height"] > 2 * panel_height
