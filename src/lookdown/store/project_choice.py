"""Finds a folder's project among those of the user, even after the folder has moved."""

import logging
import os
import re
import secrets
import sys
from collections.abc import Set
from contextlib import closing
from pathlib import Path

from lookdown.core.errors import LookdownError
from lookdown.store.project import FILE, Project


def data_folder() -> Path:
    usual = {"win32": os.environ.get("LOCALAPPDATA"), "darwin": "~/Library/Application Support"}
    home = os.environ.get("XDG_DATA_HOME") or usual.get(sys.platform) or "~/.local/share"
    return Path(os.path.expanduser(home), "lookdown")  # noqa: PTH111


def project_for(folder: Path | None, pictures: Set[str]) -> Project:
    """The one that served this path; else the one with the most work on these pictures; else a new one."""
    path, projects = str(folder.resolve()) if folder else "", data_folder() / "projects"

    def claim(place: Path) -> tuple[bool, int, int]:
        try:
            project = Project(place)
        except LookdownError as error:  # a damaged one must not shut every other folder out
            logging.getLogger(__name__).warning("note: %s", error)
            return False, 0, 0
        with closing(project):
            answers = sum(count for one, count in project.answers_per_picture().items() if one in pictures)
            return project.has_served(path), answers, len(project.names().keys() & pictures)

    claims = {file.parent: claim(file.parent) for file in sorted(projects.glob(f"*/{FILE}"))}
    stem = re.sub(r"[^\w-]+", "_", Path(path).name)[:40] or "uploads"
    new = projects / f"{stem}-{secrets.token_hex(4)}"
    project = Project(max(filter(lambda one: any(claims[one]), claims), key=claims.__getitem__, default=new))
    project.serves(path)
    return project
