"""What evoann asks when the data cannot say how they are meant. Each answer is a reading option."""

from collections.abc import Sequence
from typing import NamedTuple

from evoann.errors import EvoANNError
from evoann.wording import counted, shell_words


class Answer(NamedTuple):
    meaning: str
    options: dict[str, str | bool]  # keywords of `load_dataset`

    @property
    def arguments(self) -> list[str]:
        """The options, as they are typed after a command."""
        words = []
        for name, value in self.options.items():
            words.append("--" + name.replace("_", "-"))
            if isinstance(value, str):
                words.append(value)
        return words


class Question(NamedTuple):
    text: str
    answers: Sequence[Answer]

    def __str__(self) -> str:
        lines = [f"    {shell_words(*answer.arguments)}  ({answer.meaning})" for answer in self.answers]
        return "\n".join([self.text, *lines])


class OpenQuestions(EvoANNError):
    """All of a table's questions, as one error. A terminal turns them into prompts."""

    def __init__(self, questions: Sequence[Question]) -> None:
        super().__init__(questions)
        self.questions = questions

    def __str__(self) -> str:
        heading = (
            f"The table leaves {counted(len(self.questions), 'question')} open. "
            "Answer by adding an option, which in Python is a keyword."
        )
        return "\n- ".join([heading, *map(str, self.questions)])


def ask(questions: Sequence[Question]) -> None:
    if questions:
        raise OpenQuestions(questions)
