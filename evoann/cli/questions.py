"""In a terminal, a table's open questions are prompts."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import typer

from evoann.cli.output import note
from evoann.wording import shell_words

if TYPE_CHECKING:
    from evoann.reading.questions import Answer, Question

REPEATABLE = ("drop", "keep", "exclude", "missing")  # An answer adds to these, and replaces any other option.


def prompting(command: Callable[..., None]) -> Callable[..., None]:
    """The command, begun again with the answers. Anywhere but in a terminal, the questions stay an error."""

    @wraps(command)
    def with_prompts(**options: Any) -> None:
        from evoann.reading.questions import OpenQuestions

        added: list[str] = []
        asked: set[str] = set()
        while True:
            try:
                return command(**options)
            except OpenQuestions as error:
                # A question that comes again is about a file that the options do not reach.
                if options.get("json") or not _is_terminal() or any(each.text in asked for each in error.questions):
                    raise
                questions = error.questions
            asked |= {question.text for question in questions}
            for answer in [_prompt(question) for question in questions]:
                answered = _with_answer(options, answer)
                if answered != options:
                    options = answered
                    added += answer.arguments
            note(f"\nThe command with these answers:\n  {shell_words('evoann', *sys.argv[1:], *added)}\n")

    return with_prompts


def _is_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def _prompt(question: "Question") -> "Answer":
    note(f"\n{question.text}")
    choices = {str(number): answer for number, answer in enumerate(question.answers, 1)}
    for number, answer in choices.items():
        note(f"  {number}. {answer.meaning} ({shell_words(*answer.arguments)})")
    while True:
        typed = typer.prompt(f"Choose 1 to {len(choices)}", err=True).strip()
        if typed in choices:
            return choices[typed]


def _with_answer(options: dict[str, Any], answer: "Answer") -> dict[str, Any]:
    changes: dict[str, Any] = dict(answer.options)
    for name in changes.keys() & REPEATABLE:
        changes[name] = list(dict.fromkeys([*(options[name] or []), changes[name]]))
    return options | changes
