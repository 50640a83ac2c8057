"""What a check says about itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckReport:
    """How much was checked, and against what. Printing it gives the lines that a build shows.

    oracle: who gave the answers: the source library and its version, or the reference interpreter.
    rows: how many boundary rows it answered.
    isas: the instruction sets that were run.
    interpreted_rows: how many more the interpreter answered, because the library cannot be given them.
    drawn_rows, data_rows: how many came from the source's description of its input, and from the user.
    free_rows: how many differed only as the source's own answers do, from one CPU or batch to the next.
    imported: the file was also checked through `import`.
    summed_rows, compared_rows: on how many the SHAP values added up to the score, and equalled the reference.
    """

    oracle: str
    rows: int
    isas: tuple[str, ...]
    interpreted_rows: int = 0
    drawn_rows: int = 0
    data_rows: int = 0
    free_rows: int = 0
    imported: bool = False
    summed_rows: int = 0
    compared_rows: int = 0

    def __str__(self) -> str:
        rest = f", and to the reference interpreter on {self.interpreted_rows:,} that it cannot be given"
        rows = f"{self.rows:,} boundary rows{rest if self.interpreted_rows else ''}"
        lines = [f"identical to {self.oracle} on {rows} ({', '.join(self.isas)})"]
        if self.drawn_rows:
            lines.append(
                f"and on {self.drawn_rows:,} rows drawn from the model's own description of its input"
            )
        elif not self.data_rows:
            lines.append("every row came from flatwood's own reading of the model; add yours with --data")
        if self.data_rows:
            lines.append(f"and on {self.data_rows:,} rows of your data")
        if self.free_rows:
            lines.append(
                f"but for {self.free_rows:,} on which the source's own answer varies by CPU or by batch; "
                "those are within the stated bound"
            )
        if self.summed_rows:
            lines.append(
                f"SHAP values add up on {self.summed_rows:,} boundary rows, "
                f"and equal the reference on {self.compared_rows:,}"
            )
        return "\n".join(lines)
