// Every constant that a kernel is compiled for. Those that a launch does not set are 0.
// All are unsigned; a flag is 0 or 1. Strides count floats.

CONSTANT(0, THREADS)
CONSTANT(1, SUBGROUP)  // 1 on a device that has none.
CONSTANT(2, SHARED_VECTORS)  // The size of a kernel's main shared array, in 16-byte vectors.
CONSTANT(3, MODE)            // One of a kernel's own MODE_ values, in arguments.inc.
CONSTANT(4, ACTIVATION)
CONSTANT(5, HAS_NORM)
CONSTANT(6, HAS_GATE)
CONSTANT(7, HAS_INPUT_GATE)

// A weight's layout: see kernels/gpu/weight_layout.h.
CONSTANT(10, FORMAT)
CONSTANT(11, COLUMNS)
CONSTANT(12, HIGH_BYTES)
CONSTANT(13, HIGH_AT)
CONSTANT(14, SCALES_AT)
CONSTANT(15, EXTRA_AT)
CONSTANT(16, TILE_BYTES)
CONSTANT(17, LOW_BYTES)
CONSTANT(18, SCALE_BYTES)
CONSTANT(19, EXTRA_BYTES)
CONSTANT(8, CODEBOOK_BYTES)
CONSTANT(9, TILES_AT)
CONSTANT(45, UNIT_SCALES)
CONSTANT(57, ROW_SHUFFLE)

// The products of a launch. An absent one has no rows.
CONSTANT(20, ROWS_0)
CONSTANT(21, ROWS_1)
CONSTANT(22, ROWS_2)
CONSTANT(23, ROWS_3)
CONSTANT(24, OUTPUT_STRIDE_0)
CONSTANT(25, OUTPUT_STRIDE_1)
CONSTANT(26, OUTPUT_STRIDE_2)
CONSTANT(27, OUTPUT_STRIDE_3)
CONSTANT(28, RESIDUAL_STRIDE)  // 0 for no residual.
CONSTANT(29, BIASES)           // Bit p is set if product p has a bias.
CONSTANT(30, GATED)            // The two weights are one product's gate and up.

CONSTANT(31, SCALED)           // The scales in the weights' headers are not all one.

// An ExpertLinear, or a Route. Other products have no slots.
CONSTANT(32, SLOTS)
CONSTANT(33, SLOT_INPUTS)   // Each slot has an input of its own.
CONSTANT(34, SLOT_STRIDE)   // Between the slots' results.
CONSTANT(35, INPUT_STRIDE)
CONSTANT(36, ROUTE_STRIDE)  // 0 if each slot takes its own matrix.
CONSTANT(37, FIRST_MATRIX)  // Of a band.
CONSTANT(38, BAND_MATRICES)
CONSTANT(39, EXPERT_GROUPS)

// Geometry: see kernels/gpu/geometry.h.
CONSTANT(40, TILE_ROWS)
CONSTANT(41, TILE_TOKENS)
CONSTANT(42, TILE_DEPTH)
CONSTANT(43, CHUNK_UNITS)
CONSTANT(44, PREPARES_INPUT)
CONSTANT(46, SPLITS)
CONSTANT(47, PART_ROWS)
CONSTANT(48, PART_TOKENS)
CONSTANT(49, MATRIX_M)
CONSTANT(50, MATRIX_N)
CONSTANT(51, MATRIX_K)
CONSTANT(52, LANES)
CONSTANT(53, TILE_HEADS)
CONSTANT(54, TILE_POSITIONS)
CONSTANT(55, PART_PIECES)
CONSTANT(56, PASS_ROUNDS)
CONSTANT(58, HEAD_SLICES)
CONSTANT(59, TILES)
CONSTANT(84, RING_SLOTS)
CONSTANT(88, TABLE_COPIES)
CONSTANT(85, GROUPS_A_CORE)  // That its registers must allow, or 0 if the compiler may choose.
CONSTANT(87, CLUSTER)        // So many workgroups along x run together; 0 if each is alone.
CONSTANT(86, FIRST_GROUP)    // Along y, where the launch starts in a grid that it shares.

// Attention and recurrences.
CONSTANT(60, HEAD_SIZE)
CONSTANT(61, HEADS)
CONSTANT(62, KEY_HEADS)
CONSTANT(63, KEY_FORMAT)
CONSTANT(64, VALUE_FORMAT)
CONSTANT(65, WINDOW)
CONSTANT(66, HAS_KEY_NORM)
CONSTANT(67, ROTATED_PAIRS)
CONSTANT(68, HALF_SPLIT)
CONSTANT(69, APPENDS)
CONSTANT(70, TAPS)
CONSTANT(71, QUERY_STRIDE)
CONSTANT(72, KEY_STRIDE)
CONSTANT(73, VALUE_STRIDE)
CONSTANT(74, GATE_STRIDE)
CONSTANT(75, LATENT_SIZE)  // 0 unless the cache is latent.
CONSTANT(76, NEW_KINDS)    // What a step appends: 2 for keys and values, 1 for keys, or 0.
CONSTANT(77, SLIDES)     // The cache's pages are in the window's table.
CONSTANT(78, HAS_SPLITS)  // Flash attention shares out the positions.
CONSTANT(79, HAS_SINKS)
CONSTANT(83, VALUES_A_KEY)  // So many value heads in a row share a key head.

// Copies.
CONSTANT(80, SOURCE_TYPE)
CONSTANT(81, RESULT_TYPE)
CONSTANT(82, AXIS)
