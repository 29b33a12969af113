// A convolution's state is a ring of TAPS rows of COLUMNS channels: position p's input is in row
// p % TAPS. One token thus writes the one row that it does not read.

// Where the input from `back` positions before `position` is, for `back` under TAPS.
uint ring_index(uint position, uint back, uint channel) {
  return (position + TAPS - back) % TAPS * COLUMNS + channel;
}
