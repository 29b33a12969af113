// Reads the description of a step, which step_words.h lays out. `step` is its address.

STRUCT(Row) {
  uint token;
  uint position;
  uint tables;  // Where its segment's page tables start, in words.
  uint place;   // Among its segment's rows.
};

// One that the step does not use is all zeros.
STRUCT(Segment) {
  uint first_row;
  uint rows;
  uint position;
  uint tables;
  uint state;
  uint drafts;
  uint replay;
};

Row row_of(Address step, uint row) {
  uint4 words = load_words4(step, row);
  Row found = {words.x, words.y, words.z, words.w};
  return found;
}

Segment segment_of(Address step, uint step_rows, uint index) {
  uint at = step_rows + 2u * index;
  uint4 first = load_words4(step, at), second = load_words4(step, at + 1u);
  Segment found = {first.x, first.y, first.z, first.w, second.x, second.y, second.z};
  return found;
}

// The step's row that is number `place` of a segment, or else its last.
uint row_in(Segment segment, uint place) {
  return segment.first_row + umin(place, max(segment.rows, 1u) - 1u);
}
