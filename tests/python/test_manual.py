import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_python_of_every_page_compiles():
    """test_modules.py also runs the pages that need nothing but the package."""
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        text = page.read_text()
        for block in re.finditer(r"```python\n(.*?)```", text, re.DOTALL):
            lines_before = "\n" * text.count("\n", 0, block.start(1))
            compile(lines_before + block[1], page, "exec")
