"""The manual's pages, and the examples in them."""
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


@dataclass
class Block:
    language: str
    text: str

    @property
    def is_session(self):
        """Whatever its language says, so that no label hides one."""
        return self.language == "console" or self.text.startswith("$ ")

    def steps(self):
        """Each command, with the output that is shown for it; None where the block shows no output at all."""
        if self.is_session:
            assert self.text.startswith("$ "), self.text
            steps = (re.match(r"((?:.*\\\n)*.*)\n((?s:.*))", each) for each in re.split(r"(?m)^\$ ", self.text)[1:])
            return [step.groups() for step in steps]
        return [(line, None) for line in re.findall(r"(?:.*\\\n)*.+", self.text)] if self.language == "sh" else []


def blocks_of(text):
    return [Block(language, textwrap.dedent(body)) for _, language, body in FENCED.findall(text)]


def prose_of(text):
    return FENCED.sub("", text)


def shown(page, command):
    """The words of the output that a page under docs/ shows for a command."""
    [output] = [output for block in blocks_of((ROOT / "docs" / page).read_text()) for each, output in block.steps()
                if each == command and output]
    return output.split()
