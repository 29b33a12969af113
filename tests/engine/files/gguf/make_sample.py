"""Write sample.gguf and a split copy of it with the `gguf` package, for the reader's tests."""

from pathlib import Path

import gguf
import numpy as np

DATA = Path(__file__).parent / "data"


def write(name: str, tensors_a_part: int) -> None:
    out = gguf.GGUFWriter(DATA / name, "sample", split_max_tensors=tensors_a_part)
    if tensors_a_part == 0:
        out.add_custom_alignment(64)
    out.add_uint8("u8", 200)
    out.add_int8("i8", -100)
    out.add_uint16("u16", 60_000)
    out.add_int16("i16", -30_000)
    out.add_uint32("u32", 4_000_000_000)
    out.add_int32("i32", -2_000_000_000)
    out.add_uint64("u64", 2**40)
    out.add_int64("i64", -(2**40))
    out.add_float32("f32", 0.25)
    out.add_float64("f64", 0.1)
    out.add_bool("bool", True)
    out.add_string("string", "塘鹅")
    out.add_array("integers", [3, -1, 4])
    out.add_array("reals", [0.5, -2.0])
    out.add_array("strings", ["a", "", "b c"])
    out.add_tensor("matrix", np.arange(6, dtype=np.float32).reshape(2, 3))
    out.add_tensor("halves", np.array([1, -2], dtype=np.float16))
    q8_0 = gguf.GGMLQuantizationType.Q8_0
    ramp = np.arange(64, 128, dtype=np.float32).reshape(1, 64)
    out.add_tensor("blocks", gguf.quantize(ramp, q8_0), raw_dtype=q8_0)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    DATA.mkdir(exist_ok=True)
    write("sample.gguf", 0)
    write("split.gguf", 1)
