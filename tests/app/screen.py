"""What an xterm would show for a program's output."""

import re
import unicodedata

PIECE = re.compile(r"\x1b\[([?\d;]*)([@-~])|([^\x1b])")
WIDE_HALF = ""  # The second cell of a wide character.


class Screen:
    """It keeps the rows that scroll away. A sequence that it does not know is an error."""

    def __init__(self, output: str, columns: int, height: int = 24) -> None:
        self.columns, self.height = columns, height
        self.lowest = 0  # Of the rows that the cursor has reached.
        self.style = ""
        self.styles: dict[tuple[int, int], str] = {}  # What each cell was last written in.
        self.rows: list[list[str]] = []
        self.row = 0
        self.column = 0  # It equals `columns` while a wrap is pending.
        for count, command, character in PIECE.findall(output):
            if character:
                self.put(character)
            elif command == "m":
                self.style = count.removeprefix("0")
            elif command not in "hl":
                self.obey(command, int(count or 1))

    def lines(self) -> list[str]:
        return ["".join(row).rstrip() for row in self.rows]

    def styled(self) -> list[tuple[int, int, str, str]]:
        """Each character's row, column and style."""
        return [
            (row, column, cell, self.styles[row, column])
            for row, cells in enumerate(self.rows)
            for column, cell in enumerate(cells)
            if cell.strip()
        ]

    def cells(self) -> list[str]:
        self.lowest = max(self.lowest, self.row)
        if self.row <= self.lowest - self.height or self.row < 0:
            raise ValueError("the cursor was sent above the window")
        while len(self.rows) <= self.row:
            self.rows.append([" "] * self.columns)
        return self.rows[self.row]

    def put(self, character: str) -> None:
        if character == "\r":
            self.column = 0
        elif character == "\n":
            self.obey("B", 1)
        elif character == "\t":
            self.obey("G", self.column // 8 * 8 + 9)
        elif unicodedata.category(character) == "Cc":
            raise ValueError(f"the control character {character!r} reached the terminal")
        elif unicodedata.category(character) in ("Mn", "Cf"):
            cells, last = self.cells(), self.column - 1
            cells[last - (cells[last] == WIDE_HALF)] += character
        else:
            wide = unicodedata.east_asian_width(character) in "WF"
            cells = [character, WIDE_HALF] if wide else [character]
            if self.column + len(cells) > self.columns:
                self.row, self.column = self.row + 1, 0
            self.cells()[self.column : self.column + len(cells)] = cells
            self.styles[self.row, self.column] = self.style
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
