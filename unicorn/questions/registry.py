"""Every kind of question. Importing one registers it; `check` does so too, so none may import a heavy library yet."""

# ruff: noqa: F401
import unicorn.questions.bisect
import unicorn.questions.effect
import unicorn.questions.failures
import unicorn.questions.fix
import unicorn.questions.optimize
import unicorn.questions.rank
import unicorn.questions.scale
import unicorn.questions.what_if
import unicorn.questions.when
import unicorn.questions.why
