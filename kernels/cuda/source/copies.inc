// Copies into shared memory that go on while the threads work, and the barriers that tell when they
// have landed. They need compute capability 9.0.

// A barrier ends a phase when its count of arrivals, and all the bytes that they announced, are in.
using Barrier = unsigned long long;

void start_barrier(Barrier& barrier, uint arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&barrier)), "r"(arrivals));
}

// Comes between the threads' writes to shared memory, and a bulk copy's or a warpgroup's use of it.
void sync_with_engines() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

void arrive(Barrier& barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(&barrier)) : "memory");
}

void announce_bytes(Barrier& barrier, uint bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)),
               "r"(bytes) : "memory");
}

// Only the phase's last bit counts. The phase before the first has always ended.
void await_phase(Barrier& barrier, uint phase) {
  asm volatile(
      "{ .reg .pred ended; again: mbarrier.try_wait.parity.shared.b64 ended, [%0], %1;"
      "  @!ended bra again; }" ::"r"(shared_address(&barrier)), "r"(phase & 1u) : "memory");
}

// Counts round a ring whose slots each have barriers.
STRUCT(Turn) {
  uint slot;
  uint phase;
};

Turn next_turn(Turn turn) {
  return turn.slot + 1u < RING_SLOTS ? Turn{turn.slot + 1u, turn.phase} : Turn{0u, turn.phase + 1u};
}

// SUBGROUP_INDEX, in a way that tells the compiler that all lanes agree. What follows from it then
// stays out of their registers.
uint uniform_subgroup() { return __shfl_sync(~0u, SUBGROUP_INDEX, 0); }

// True for one lane, and the compiler knows that: for any other test it loops over a bulk copy.
bool is_elected() {
  uint elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0u;
}

// Addresses and sizes are multiples of 16 bytes.
#define BULK_COPY "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
void copy_bulk(void* to, Address from, uint bytes, Barrier& landed) {
  asm volatile(BULK_COPY " [%0], [%1], %2, [%3];" ::"r"(shared_address(to)), "l"(from), "r"(bytes),
               "r"(shared_address(&landed)) : "memory");
}

// What is read only once should not push all else out of the GPU's cache.
void copy_bulk_once(void* to, Address from, uint bytes, Barrier& landed) {
  asm volatile("{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;" BULK_COPY
               ".L2::cache_hint [%0], [%1], %2, [%3], policy; }" ::"r"(shared_address(to)),
               "l"(from), "r"(bytes), "r"(shared_address(&landed)) : "memory");
}

void copy_vector(uint4& to, Address from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(&to)), "l"(from)
               : "memory");
}

// A thread learns that its vectors have landed through a barrier, or else by counting batches.
void arrive_with_vectors(Barrier& landed) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(&landed))
               : "memory");
}
void await_all_vectors() { asm volatile("cp.async.wait_all;" ::: "memory"); }
void end_vector_batch() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <uint pending> void await_vector_batches() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

void prefetch_line(Address at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }
