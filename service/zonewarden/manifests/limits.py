"""How much of one file is read, and the errors that stop a reading."""

MAX_DEPTH = 100
MAX_LINES = 500_000
MAX_DOCUMENTS = 10_000
MAX_FAILED_DOCUMENTS = 200
MAX_VALUES = 300_000
MAX_ALIASED_VALUES = 200_000
# Of documents that do not parse as they are written.
MAX_MASKED_CHARACTERS = 2**20


class YamlError(Exception):
    """A document cannot be read. `problem` never quotes the file; line and column start at 1."""

    def __init__(self, problem: str, line: int, column: int = 1) -> None:
        super().__init__(problem, line, column)
        self.problem = problem
        self.line = line
        self.column = column

    def __str__(self) -> str:
        return f"line {self.line}: {self.problem}"


class LimitError(YamlError):
    """The document may be valid, but reading it would cost too much."""


def too_deep(line: int) -> LimitError:
    return LimitError(f"values are nested deeper than the limit of {MAX_DEPTH} levels", line)


def too_many_values(line: int) -> LimitError:
    return LimitError(f"the file holds more than the limit of {MAX_VALUES:,} values", line)


class Budget:
    """What the documents of one file have used so far."""

    def __init__(self) -> None:
        self.values = 0
        self.aliased = 0
        self.masked = 0

    def spend(self, values: int, line: int) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            raise too_many_values(line)

    def spend_on_masking(self, characters: int, line: int) -> None:
        if self.masked + characters > MAX_MASKED_CHARACTERS:
            limit = f"{MAX_MASKED_CHARACTERS // 2**20} MiB"
            raise LimitError(f"the file holds more than the limit of {limit} of text that is not valid YAML", line)
        self.masked += characters

    def spend_on_alias(self, values: int, line: int) -> None:
        if self.aliased + values > MAX_ALIASED_VALUES:
            raise LimitError(f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values", line)
        self.aliased += values
