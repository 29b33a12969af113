"""Print kernels/formats/codebooks.inc from the `gguf` package."""

from gguf import quants

NAMES = ["IQ1_S", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"]


def main() -> None:
    print("// Made by scripts/make_codebooks.py. These constants of the GGUF formats come from the")
    print("// `gguf` Python package (MIT licence, copyright the ggml authors).")
    for name in NAMES:
        kind = getattr(quants, name)
        kind.init_grid()
        count, width = kind.grid_shape
        levels = list(kind.grid_map)
        entries = [
            "".join(str(levels.index(value)) for value in entry) + " "
            for entry in kind.grid.reshape(count, width).tolist()
        ]
        stored = ", ".join(str(level - min(0, *levels)) for level in levels)
        print(f"\nconstexpr Codebook<{count}, {width}> {name.lower()}_codebook =")
        print(f"    spell<{count}, {width}>({{{stored}}},")
        each = 96 // (width + 1)
        for first in range(0, count, each):
            print('  "' + "".join(entries[first : first + each]) + '"')
        print(");")


if __name__ == "__main__":
    main()
