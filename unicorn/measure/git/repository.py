"""What Unicorn asks of git."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from unicorn.errors import InputError, MeasurementError
from unicorn.io.hints import quoted, suggestion
from unicorn.measure.processes.launch import PIPE, Launch, start
from unicorn.query.commits import MOST_COMMITS, Commit

# Git sets these for its hooks and aliases. They would lead a command in a checkout back to the user's own index.
LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
LONGEST_SUBJECT = 100
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",  # which writes beside the user's index
    "submodule.recurse=false",
    "gc.auto=0",
)


class GitError(MeasurementError):
    pass


def git(folder: Path, *arguments: str, given: str = "", env: Mapping[str, str] | None = None) -> str:
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    variables = {**dict.fromkeys(LOCATING_VARIABLES), **(env or {})}
    with start(Launch(["git", "-C", str(folder), *settings, *arguments], env=variables), PIPE, PIPE, PIPE) as process:
        stdout, stderr = process.communicate(os.fsencode(given))
    if process.returncode:
        raise GitError(f"git {arguments[0]} failed: {stderr.decode(errors='replace').strip()}")
    return os.fsdecode(stdout).removesuffix("\n")


class Repository:
    def __init__(self, folder: Path) -> None:
        """The one that holds this folder."""
        if not shutil.which("git"):
            raise InputError("Commits need git, which is not on the PATH.")
        try:
            self.top = Path(git(folder, "rev-parse", "--show-toplevel"))
        except GitError as error:
            raise InputError(f"{folder.resolve()} is not in a git repository's tree.\n{error}") from None
        self.subfolder = git(folder, "rev-parse", "--show-prefix")

    def resolve(self, name: str) -> str:
        """A commit's full hash."""
        try:
            found = git(self.top, "rev-parse", "--verify", "--end-of-options", name)
            return git(self.top, "rev-parse", "--verify", "--end-of-options", f"{found}^{{commit}}")
        except GitError:
            known = git(self.top, "for-each-ref", "--format=%(refname:short)").splitlines()
            is_shallow = git(self.top, "rev-parse", "--is-shallow-repository") == "true"
            hint = " The clone is shallow: try `git fetch --unshallow`." if is_shallow else suggestion(name, known)
            raise InputError(f"{quoted(name)} is not a commit of {self.top}.{hint}") from None

    def history(self, good: str, bad: str) -> tuple[tuple[int, int], list[Commit]]:
        """The places of the ends, and the commits that only one of them has, after those that these start from.

        A side branch may start before `good`, and so lack some of its changes. The starting points are chained
        in their order, so that one step stands for all that lies between two of them.
        """
        ends, both = (self.resolve(good), self.resolve(bad)), f"{quoted(good)} and {quoted(bad)}"
        if ends[0] == ends[1]:
            raise InputError(f"{both} are the same commit.")
        span = "...".join(ends)
        behind, ahead = map(int, git(self.top, "rev-list", "--count", "--left-right", span, "--").split())
        if not ahead:
            raise InputError(f"{quoted(bad)} comes before {quoted(good)}. Name the older commit first.")
        if behind + ahead > MOST_COMMITS:
            raise InputError(
                f"{both} are {behind + ahead:,} commits apart, and the limit is {MOST_COMMITS:,}. Narrow the range."
            )
        form = "--format=%m%x00%H%x00%P%x00%s"
        listed = git(self.top, "rev-list", "--topo-order", "--boundary", "--encoding=UTF-8", form, span, "--")
        entries = [line.split("\0") for line in reversed(listed.split("\n")) if "\0" in line]
        if not (starts := {hash: subject for mark, hash, _, subject in entries if mark == "-"}):
            raise InputError(f"{both} have no history in common. In a shallow clone, try `git fetch --unshallow`.")
        order = list(starts)
        if len(order) > 1:
            older = git(self.top, "rev-list", "--topo-order", "--reverse", "--stdin", given="\n".join(order) + "\n")
            order = [hash for hash in older.split() if hash in starts]
        log = [Commit(hash, (place - 1,) if place else (), _shown(starts[hash])) for place, hash in enumerate(order)]
        places = {hash: place for place, hash in enumerate(order)}
        for _, hash, parents, subject in (entry for entry in entries if entry[0] != "-"):
            places[hash] = len(log)
            log.append(Commit(hash, tuple(places[parent] for parent in parents.split()), _shown(subject)))
        return (places[ends[0]], places[ends[1]]), log

    def check_out(self, commit: str, target: Path) -> None:
        """Into a new repository that borrows this one's objects. Unlike `git worktree`, it leaves no trace here.

        This repository's own configuration writes the files, so that filters such as LFS apply.
        """
        target.mkdir(parents=True, exist_ok=True)
        own = target / ".git"
        git(target, "init", "--template=", f"--object-format={git(self.top, 'rev-parse', '--show-object-format')}")
        objects, shallow = (self.top / git(self.top, "rev-parse", "--git-path", n) for n in ("objects", "shallow"))
        (own / "objects/info/alternates").write_bytes(os.fsencode(f"{objects}\n"))
        if shallow.exists():
            shutil.copy(shallow, own)
        where = {"GIT_DIR": git(self.top, "rev-parse", "--absolute-git-dir"), "GIT_WORK_TREE": str(target)}
        git(target, "read-tree", "--reset", "-u", commit, env=where | {"GIT_INDEX_FILE": str(own / "index")})
        tags = git(self.top, "for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
        git(target, "update-ref", "--stdin", given=tags and f"{tags}\n")  # builds ask `git describe` for a version
        git(target, "update-ref", "--no-deref", "HEAD", commit)
        for entry in git(self.top, "ls-tree", "-rdz", commit).split("\0"):
            details, _, path = entry.partition("\t")
            if " commit " in details and (self.top / path / ".git").exists():
                Repository(self.top / path).check_out(details.split()[2], target / path)


def _shown(subject: str) -> str:
    text = "".join(filter(str.isprintable, subject))
    return text if len(text) <= LONGEST_SUBJECT else text[: LONGEST_SUBJECT - 1] + "…"
