"""What is wrong or doubtful in a file, by row."""

from dataclasses import dataclass, field

from mapper.errors import UserError


@dataclass
class Problem:
    """One kind of problem, and each line that has it. An error stops the import."""

    title: str
    error: bool = False
    rows: list[tuple[int, str]] = field(default_factory=list)

    def __str__(self) -> str:
        shown = "; ".join(f"line {line}: {detail}" if line else detail for line, detail in self.rows[:3])
        more = f"; and {len(self.rows) - 3:,} more" if len(self.rows) > 3 else ""
        return " ".join(f"{self.title} ({shown}{more})".split())


class Problems:
    def __init__(self) -> None:
        self._kinds: dict[str, Problem] = {}

    def add(self, title: str, line: int, detail: str, *, error: bool = False) -> None:
        if title not in self._kinds:
            self._kinds[title] = Problem(title, error)
        self._kinds[title].rows.append((line, detail[:300]))

    def all(self) -> list[Problem]:
        return sorted(self._kinds.values(), key=lambda problem: not problem.error)

    def raise_errors(self) -> None:
        if errors := [str(problem) for problem in self.all() if problem.error]:
            raise UserError(" ".join(errors))
