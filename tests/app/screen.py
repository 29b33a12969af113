"""What an xterm would show for a program's output."""

import re
import unicodedata

PIECE = re.compile(r"\x1b\[([?\d;]*)([@-~])|([^\x1b])")
WIDE_HALF = ""  # The second cell of a wide character.


class Screen:
    """It has no bottom edge. A sequence that it does not know is an error."""

    def __init__(self, output: str, columns: int) -> None:
        self.columns = columns
        self.rows: list[list[str]] = []
        self.row = 0
        self.column = 0  # It equals `columns` while a wrap is pending.
        for count, command, character in PIECE.findall(output):
            if character:
                self.put(character)
            elif command not in "mhl":
                self.obey(command, int(count or 1))

    def lines(self) -> list[str]:
        return ["".join(row).rstrip() for row in self.rows]

    def cells(self) -> list[str]:
        while len(self.rows) <= self.row:
            self.rows.append([" "] * self.columns)
        return self.rows[self.row]

    def put(self, character: str) -> None:
        if character == "\r":
            self.column = 0
        elif character == "\n":
            self.obey("B", 1)
        else:
            wide = unicodedata.east_asian_width(character) in "WF"
            cells = [character, WIDE_HALF] if wide else [character]
            if self.column + len(cells) > self.columns:
                self.row, self.column = self.row + 1, 0
            self.cells()[self.column : self.column + len(cells)] = cells
            self.column += len(cells)

    def obey(self, command: str, count: int) -> None:
        cells, at = self.cells(), min(self.column, self.columns - 1)
        if command in "AB":
            self.row += count if command == "B" else -count
        elif command == "G":
            at = min(count, self.columns) - 1
        elif command in "JK":
            cells[at:] = " " * (self.columns - at)
            if command == "J":
                del self.rows[self.row + 1 :]
        else:
            raise ValueError(f"unknown control sequence {command}")
        self.column = at
        self.cells()
