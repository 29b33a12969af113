// Which queries a workgroup of flash attention has, and which positions they see. The kernel has
// `own.segment`.

#define KEY_HEAD (HAS_SPLITS != 0u ? GRID_X % KEY_HEADS : GRID_X)
#define SPLIT (GRID_X / KEY_HEADS)
#define QUERIES (own.segment.rows * GROUP)
#define FIRST_TILE (HAS_SPLITS != 0u ? 0u : args.splits)
// The last queries see the most, so they start first.
#define FIRST_QUERY ((FIRST_TILE + GRID_HEIGHT - 1u - GRID_Y) * TILE_ROWS)

uint position_of(Thread me, uint query) {
  return own.segment.position + row_in(own.segment, query / GROUP) - own.segment.first_row;
}

bool sees(Thread me, uint query, uint position) {
  return position <= position_of(me, query) && position >= first_seen(position_of(me, query));
}

// In vectors from args.scratch. The grid fits the longest segment, so a tile may lie wholly past its
// own, and past the scratch. The segment's first tile then stands in for it.
uint own_query_at(Thread me, uint query) {
  uint place = FIRST_QUERY < QUERIES ? query : query - FIRST_QUERY;
  return query_at(me, KEY_HEAD, own.segment.first_row * GROUP + place);
}

uint token_of(Thread me, uint query) { return own.segment.first_row + query / GROUP; }
uint head_of(uint query) { return KEY_HEAD * GROUP + query % GROUP; }

// The workgroup's tiles start at `begin`, and at each `stride` more that is before `end`.
STRUCT(Walk) {
  uint begin;
  uint stride;
  uint end;
  uint earliest;  // Of the queries' own positions.
  uint latest;
};

Walk walk_of(Thread me) {
  uint earliest = position_of(me, FIRST_QUERY);
  uint latest = position_of(me, FIRST_QUERY + TILE_ROWS - 1u);
  uint end = FIRST_QUERY < QUERIES ? latest + 1u : 0u;
  uint tile = first_seen(earliest) / TILE_POSITIONS, stride = TILE_POSITIONS;
  if (HAS_SPLITS != 0u) {
    tile += (SPLIT + args.splits - tile % args.splits) % args.splits;
    stride *= args.splits;
  }
  Walk walk = {tile * TILE_POSITIONS, stride, end, earliest, latest};
  return walk;
}

// Whether some query does not see all of the tile that starts at `base`.
bool is_masked(Walk walk, uint base) {
  return base + TILE_POSITIONS - 1u > walk.earliest || base < first_seen(walk.latest);
}
