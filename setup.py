"""Puts the project files into the wheel, so that `spacy-rbert init` has one source for them."""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithTemplate(build_py):
    def run(self) -> None:
        super().run()
        template = Path(self.build_lib, "spacy_rbert", "template")
        for pattern in "project.yml", "configs/*.cfg", "assets/starter/*":
            for path in Path().glob(pattern):
                self.mkpath(str(template / path.parent))
                self.copy_file(str(path), str(template / path))


setup(cmdclass={"build_py": BuildWithTemplate})
